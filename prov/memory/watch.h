/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * Tells when the pages of a range are unmapped, moved or discarded, by userfaultfd. Safe from any
 * thread, under any lock. Ranges may overlap.
 */
#pragma once

#include "base/service.h"

struct watch;

/* Changes before any system call that replaces watched pages returns. */
extern _Atomic uint64_t watch_generation __attribute__((visibility("hidden")));

/*
 * NULL if the range cannot be watched. The task, if not NULL, is scheduled when the watch goes
 * stale; it must outlive the watch.
 */
struct watch *watch_start(const void *address, size_t length, struct task *task);
/* Takes NULL too. */
void watch_stop(struct watch *watch);
/* True, for good, once a call that replaced any of the pages has returned. */
bool watch_is_stale(struct watch *watch);
/* Quicker, but may miss the very latest calls: for tidying up. */
bool watch_was_stale(struct watch *watch);
/* False if any of the range is unmapped, shared or a file's, since those can be replaced unseen. */
bool watch_sees_all(const void *address, size_t length);
/* Ends the reader's thread, before the provider is unloaded. */
void watch_shutdown(void);
