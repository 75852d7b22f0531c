/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * Tells when the pages of a range are unmapped, moved or discarded, by userfaultfd. Safe from any
 * thread, under any lock. Ranges may overlap. docs/memory.md has the reasons.
 */
#pragma once

#include "base/service.h"
#include "memory/range.h"

struct watch;

enum watch_purpose {
	WATCH_MAPPING,	 /* that the range is mapped as it was */
	WATCH_PRESENCE,	 /* that the range can be touched: any anonymous memory */
	WATCH_PAGES,	 /* that pinned pages are still the range's: private anonymous memory */
	WATCH_FOR_PEERS, /* the same, and each change also moves the beacon */
};

/* Its task is scheduled whenever a watch on pages has seen a change. */
struct watch_listener {
	struct list node;
	struct task *task;
};

/* Changes before any system call that replaces watched pages returns. */
extern _Atomic uint64_t watch_generation __attribute__((visibility("hidden")));

/* NULL if a change of the range could go unseen. Ask watch_is_stale() before relying on it. */
struct watch *watch_start(struct range range, enum watch_purpose purpose);
/* Takes NULL too. */
void watch_stop(struct watch *watch);
/* True, for good, once a call that replaced any of the pages has returned. A system call. */
bool watch_is_stale(struct watch *watch);
/* The hull of the pages that were replaced up to the last watch_settle() at least; or empty. */
struct range watch_changes(struct watch *watch);
/*
 * Takes note of every call that has returned. Returns a value of the beacon: whoever reads the same
 * there later knows that no WATCH_FOR_PEERS has changed since.
 */
uint64_t watch_settle(void);
/* A word on a page of its own, for peers to read. NULL when memory has run out. */
_Atomic uint64_t *watch_beacon(void);
/* Narrows the bounds, but not the core, to leave out the pages that may be about to be discarded.
 */
struct range watch_avoid_discards(struct range core, struct range bounds);

void watch_listen(struct watch_listener *listener, struct task *task);
void watch_unlisten(struct watch_listener *listener);
/* Ends the reader's thread, before the provider is unloaded. */
void watch_shutdown(void);
