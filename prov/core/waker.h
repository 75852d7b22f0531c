/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * Wakes those who wait for a queue or a counter: threads in waker_sleep(), and readers of a
 * descriptor. The owner arms and fires it under its own lock, so that no writer needs a fence.
 */
#pragma once

#include "base/compiler.h"

struct waker {
	_Atomic uint32_t wakes;	  /* a futex */
	atomic_bool wants_signal; /* the next wake-up makes fd readable */
	atomic_bool signalled;
	int fd;		   /* an eventfd, or -1 */
	struct waker *set; /* a wait set's, which fires too */
};

/* Returns 0 or a negative errno, logged. A descriptor starts armed. */
int waker_open(struct waker *waker, bool descriptor, struct waker *set);
void waker_close(struct waker *waker);
void waker_wake(struct waker *waker);
/* Makes the descriptor unreadable until the next wake-up. */
void waker_arm_descriptor(struct waker *waker);
/* Returns once the waker has fired since the ticket was drawn or at the deadline; false on a
 * signal.
 */
bool waker_sleep(struct waker *waker, uint32_t ticket, uint64_t deadline);

/* Draw it before the last look at what is waited for. */
static inline uint32_t waker_ticket(struct waker *waker)
{
	return atomic_load(&waker->wakes);
}
