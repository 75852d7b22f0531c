/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Registered memory, within the process's memlock limit. Safe from any thread, under any lock. */
#pragma once

#include "link/verbs/verbs.h"

struct pin;

/* The most that is worth pinning at once: a power of two, at most 64 MiB. */
size_t pin_window(void);
uint32_t pin_remote_key(const struct pin *pin);

/*
 * Pins a prefix of a local buffer, through the cache, for peers to read at its virtual address.
 * Sets length to the prefix's. NULL if there is no room or the memory cannot be pinned.
 */
struct pin *pin_acquire(struct verbs_device *device, const void *address, size_t *length);
void pin_release(struct pin *pin);

/* Pins exactly this range with exactly these remote rights, never from the cache; or NULL. */
struct pin *pin_expose(struct verbs_device *device, void *address, size_t length, bool read,
		       bool write);
/* When this returns, no peer can touch the memory. */
void pin_withdraw(struct pin *pin);

/*
 * Adapters use keys again. While a peer may still hold a withdrawn key, it is in quarantine, and a
 * new registration that draws it draws again. The calls nest. False when memory has run out.
 */
bool pin_quarantine(struct verbs_device *device, uint32_t key);
void pin_end_quarantine(struct verbs_device *device, uint32_t key);
