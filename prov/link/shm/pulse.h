/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * A link counts the application's polls where its peers can see them. One that waits for an answer
 * and sees the count stand still nudges the service thread, which then needs no timer to take over.
 */
#pragma once

#include "link/shm/shm.h"

/* Counts a poll, and returns the count. */
ALWAYS_INLINE uint32_t shm_beat(struct shm_link *link)
{
	uint32_t pulse = load_relaxed(&link->mailbox->pulse) + 1;

	store_relaxed(&link->mailbox->pulse, pulse);
	return pulse;
}

/* Without the lock. */
static inline uint32_t shm_pulse(struct shm_link *link)
{
	return load_relaxed(&link->mailbox->pulse);
}

/* Whether a peer has nudged since the last poll. */
static inline bool shm_was_nudged(struct shm_link *link)
{
	return load_relaxed(&link->mailbox->nudged_at) == shm_pulse(link);
}

/* Around a pause that is no absence: the caller is about to poll again. */
static inline void shm_excuse(struct shm_link *link, bool excused)
{
	store_relaxed(&link->mailbox->excused, excused);
}

/* Nudges the peer, once, if calls over some microseconds find that it has stopped polling. */
void shm_watch_pulse(struct shm_connection *connection, uint64_t now);
/* Tells the peers which processor polls this link. */
void shm_show_processor(struct shm_link *link);
/* Whether a peer last polled on the caller's processor. */
bool shm_shares_processor(struct shm_link *link);
