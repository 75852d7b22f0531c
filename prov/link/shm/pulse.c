/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Reads the signs of life in the peers' mailboxes. They are hints: a false one only costs time. */
#include "link/shm/pulse.h"

#include <sched.h>

#include "base/clock.h"
#include "link/shm/attention.h"

/* Longer than an interrupt or a page fault, and short beside the wake-up that follows. */
#define STILL_FOR_NUDGE (10 * MICROSECOND)

uint64_t pulse_watch(struct connection *base, uint64_t now)
{
	struct shm_connection *connection = shm_of(base);
	struct mailbox *mailbox = connection->peer_mailbox;
	uint32_t pulse = load_relaxed(&mailbox->pulse);
	bool excused = load_relaxed(&mailbox->excused);

	if (pulse != connection->seen_pulse || excused) {
		connection->seen_pulse = pulse;
		connection->pulse_seen_at = now;
	}
	if (excused || load_relaxed(&mailbox->sleeping) ||
	    load_relaxed(&mailbox->nudged_at) == pulse)
		return CLOCK_NEVER;
	if (now - connection->pulse_seen_at < STILL_FOR_NUDGE)
		return connection->pulse_seen_at + STILL_FOR_NUDGE;
	store_relaxed(&mailbox->nudged_at, pulse);
	attention_wake(connection);
	return CLOCK_NEVER;
}

static uint32_t own_processor(void)
{
	return (uint32_t)sched_getcpu() + 1;
}

void pulse_show_processor(struct link *link)
{
	store_relaxed(&shm_link_of(link)->mailbox->processor, own_processor());
}

bool pulse_shares_processor(struct link *base)
{
	struct shm_link *link = shm_link_of(base);
	uint32_t processor = own_processor();

	for (uint32_t bell = 0; bell < link->capacity; bell++) {
		struct shm_connection *connection = link->connections[bell];

		if (connection && connection->established &&
		    connection->socket == connection->wake_socket &&
		    load_relaxed(&connection->peer_mailbox->processor) == processor)
			return true;
	}
	return false;
}
