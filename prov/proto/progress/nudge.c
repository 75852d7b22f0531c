/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * A target on this host shows whether it polls. One on a network is taken to have stopped when it
 * has been silent for some round trips. A needless nudge costs a packet and a wake-up, and a lost
 * one leaves the answer to the target's timer.
 */
#include "proto/progress/nudge.h"

#include "proto/state/request.h"

/* Longer than an interrupt or a page fault at the target. */
#define PATIENCE_MIN (25 * MICROSECOND)
#define PATIENCE_ROUND_TRIPS 3
#define PATIENCE_MAX MILLISECOND
/*
 * Nudges that come closer than so many times the patience show a slow network, or that they delay
 * the next answers. Each doubles the patience, and a calm of so many times halves it.
 */
#define CLOSE 32
#define CALM 256
#define DOUBLINGS_MAX 6

/* Messages need no nudge: they wait for a receive, which only the application can post. */
static bool owes_answer(const struct peer *peer)
{
	return peer->tx.tally.framed || peer->rma.lookup || peer->rma.notices;
}

/* Between two accesses that were each alone under way, a whole round trip has passed. */
void nudge_note_access(struct peer *peer)
{
	const struct request *oldest = request_first(peer, REQUESTS_STARTED);
	struct peer_wait *wait = &peer->wait;

	if (!oldest || oldest->serial != peer->tx.last_serial)
		return;

	uint64_t now = clock_now();

	if (wait->asked_at && (!wait->round_trip || now - wait->asked_at < wait->round_trip))
		wait->round_trip = now - wait->asked_at;
	wait->asked_at = now;
}

/* A nanosecond for each byte of the oldest request, to move it or to pin its window. */
static uint64_t patience(struct peer *peer)
{
	const struct request *oldest = request_first(peer, REQUESTS_STARTED);

	if (!oldest)
		oldest = request_first(peer, REQUESTS_CURRENT);
	return min_size(PATIENCE_MIN + PATIENCE_ROUND_TRIPS * peer->wait.round_trip +
				(oldest ? oldest->length : 0),
			PATIENCE_MAX);
}

static uint64_t watch_silence(struct peer *peer, uint64_t now)
{
	struct peer_wait *wait = &peer->wait;

	if (!peer_link(peer)->nudge || !owes_answer(peer))
		return CLOCK_NEVER;
	if (wait->nudge_at && now < wait->nudge_at)
		return wait->nudge_at;

	uint64_t time = patience(peer) << wait->doublings;

	if (wait->nudge_at) {
		wait->doublings +=
			now - wait->nudged_at < CLOSE * time && wait->doublings < DOUBLINGS_MAX;
		wait->nudge_at = CLOCK_NEVER;
		wait->nudged_at = wait->calm_since = now;
		peer_link(peer)->nudge(peer->session.connection);
		return CLOCK_NEVER;
	}
	for (; wait->doublings && now - wait->calm_since >= CALM * time; time /= 2) {
		wait->calm_since += CALM * time;
		wait->doublings--;
	}
	wait->nudge_at = now + time;
	return wait->nudge_at;
}

uint64_t nudge_targets(struct worker *worker, uint64_t now)
{
	uint64_t next = CLOCK_NEVER;

	list_for_each_safe (&worker->awaited, struct peer, peer, awaited_node) {
		if (!peer_is_connected(peer) ||
		    !(owes_answer(peer) || peer->tx.tally.waiting[false]))
			list_detach(&peer->awaited_node);
		else if (peer_link(peer)->kind == LINK_INLINED)
			next = min_size(next, pulse_watch(peer->session.connection, now));
		else
			next = min_size(next, watch_silence(peer, now));
	}
	return next;
}

bool nudge_take(struct worker *worker)
{
	bool nudged = false;

	for (unsigned int i = 0; i < worker->link_count; i++) {
		nudged |= worker->links[i]->nudged;
		worker->links[i]->nudged = false;
	}
	return nudged;
}
