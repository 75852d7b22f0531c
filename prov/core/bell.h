/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * Wakes those who wait for a queue or a counter: threads in bell_sleep(), and readers of a
 * descriptor. The owner arms and rings it under its own lock, so that no writer needs a fence.
 */
#pragma once

#include "base/compiler.h"

struct bell {
	_Atomic uint32_t rings;	  /* a futex */
	atomic_bool wants_signal; /* the next ring makes fd readable */
	atomic_bool signalled;
	int fd;		  /* an eventfd, or -1 */
	struct bell *set; /* a wait set's, which rings too */
};

/* Returns 0 or a negative errno, logged. A descriptor starts armed. */
int bell_open(struct bell *bell, bool descriptor, struct bell *set);
void bell_close(struct bell *bell);
void bell_ring(struct bell *bell);
/* Makes the descriptor unreadable until the next ring. */
void bell_arm_descriptor(struct bell *bell);
/* Returns once the bell has rung since the ticket was drawn or at the deadline; false on a signal.
 */
bool bell_sleep(struct bell *bell, uint32_t ticket, uint64_t deadline);

/* Draw it before the last look at what is waited for. */
static inline uint32_t bell_ticket(struct bell *bell)
{
	return atomic_load(&bell->rings);
}
