/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * A link counts the application's polls where its peers can see them. One that waits for an answer
 * and sees the count stand still nudges the service thread, which then needs no timer to take over.
 */
#pragma once

#include "link/shm/shm.h"

ALWAYS_INLINE uint32_t pulse_add(struct link *link, uint32_t polls)
{
	uint32_t pulse = load_relaxed(&shm_link_of(link)->mailbox->pulse) + polls;

	store_relaxed(&shm_link_of(link)->mailbox->pulse, pulse);
	return pulse;
}

/* Counts a poll, and returns the count. */
ALWAYS_INLINE uint32_t pulse_beat(struct link *link)
{
	return pulse_add(link, 1);
}

/* Without the lock. */
static inline uint32_t pulse_count(struct link *link)
{
	return load_relaxed(&shm_link_of(link)->mailbox->pulse);
}

/* Whether a peer has nudged since the last poll. */
static inline bool pulse_was_nudged(struct link *link)
{
	return load_relaxed(&shm_link_of(link)->mailbox->nudged_at) == pulse_count(link);
}

/* Around a pause that is no absence: the caller is about to poll again. */
static inline void pulse_excuse(struct link *link, bool excused)
{
	store_relaxed(&shm_link_of(link)->mailbox->excused, excused);
}

/*
 * Nudges the peer, once, if calls over some microseconds find that it has stopped polling. Returns
 * when that could be, or CLOCK_NEVER.
 */
uint64_t pulse_watch(struct connection *base, uint64_t now);
/* Tells the peers which processor polls this link. */
void pulse_show_processor(struct link *link);
/* Whether a peer last polled on the caller's processor. */
bool pulse_shares_processor(struct link *base);
