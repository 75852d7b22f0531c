/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Peers are owed what was injected or reported complete, and the answers to what they have done. */
#include "proto/linger.h"

#include "base/log.h"
#include "base/settings.h"
#include "proto/output.h"
#include "proto/pull.h"
#include "proto/reply.h"

#define NAP_FIRST (20 * MICROSECOND)
#define NAP_MAX MILLISECOND
/* A goodbye only saves the peer one dial. */
#define GOODBYE_WAIT (50 * MILLISECOND)

static void discard_unsent(struct peer *peer)
{
	output_unpark(peer);
	list_for_each_safe (&peer->requests, struct request, request, node) {
		if (request->way == WAY_NONE && !(request->flags & FI_INJECT))
			request_finish(request, FI_ECANCELED);
		else if (flags_are_message(request->flags))
			request->flags &= ~FI_FENCE;
	}
}

static bool has_inject(const struct list *requests, bool any_way)
{
	list_for_each (requests, struct request, request, node)
		if (request->flags & FI_INJECT && (any_way || request->way == WAY_NATIVE))
			return true;
	return false;
}

static bool is_owed(struct peer *peer)
{
	if (peer->state == PEER_IDLE || peer->fault)
		return false;
	if (pulls_are_helped(peer))
		return true;
	if (peer->session.leaving)
		return false;
	if (has_inject(&peer->requests, true) || has_inject(&peer->parked, true) ||
	    has_inject(&peer->awaiting, false))
		return true;
	list_for_each (&peer->replies, struct reply, reply, node)
		if (reply->kind == REPLY_FRAME)
			return true;
	return peer->session.peer_nonce && !link_drained(peer->connection);
}

/* Moves the peers that are owed nothing to "settled". */
static void wait_for(struct engine *engine, struct list *peers, struct list *settled,
		     uint64_t patience)
{
	uint64_t deadline = clock_now() + patience;

	for (uint64_t nap = NAP_FIRST;; nap = min_size(2 * nap, NAP_MAX)) {
		bool worked = engine_poll(engine);

		list_for_each_safe (peers, struct peer, peer, held_node) {
			if (!is_owed(peer)) {
				list_remove(&peer->held_node);
				list_append(settled, &peer->held_node);
			}
		}
		if (list_empty(peers) || clock_now() >= deadline)
			return;
		if (worked)
			nap = NAP_FIRST / 2;

		struct timespec pause = clock_timespec(nap);

		engine_unlock(engine);
		if (!worked)
			nanosleep(&pause, NULL);
		engine_lock(engine);
	}
}

static void let_go(struct list *peers)
{
	while (!list_empty(peers))
		peer_let_go(list_first(peers, struct peer, held_node));
}

void engine_linger(struct engine *engine)
{
	struct list owed = LIST_INITIALIZER(owed);
	struct list settled = LIST_INITIALIZER(settled);
	struct list done = LIST_INITIALIZER(done);

	engine_lock(engine);
	peers_hold_all(engine, &owed);
	list_for_each (&owed, struct peer, peer, held_node)
		discard_unsent(peer);
	wait_for(engine, &owed, &settled, settings.linger);
	list_for_each (&owed, struct peer, peer, held_node)
		log_alert("%s has not taken all that was sent to it within FI_WEFT_LINGER: closing "
			  "anyway",
			  peer_name(peer).text);

	list_for_each (&settled, struct peer, peer, held_node)
		if (peer_is_connected(peer))
			reply_send(peer, &(struct wire_head){.type = WIRE_BYE},
				   sizeof(struct wire_head));
	wait_for(engine, &settled, &done, GOODBYE_WAIT);
	let_go(&owed);
	let_go(&settled);
	let_go(&done);
	engine_unlock(engine);
}
