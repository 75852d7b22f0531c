/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * Closes an engine's work, or one direction of it. Peers are owed what was injected or reported
 * complete, and the answers to what they have done.
 */
#include "proto/connect/linger.h"

#include "base/log.h"
#include "base/settings.h"
#include "proto/connect/session.h"
#include "proto/message/receive.h"
#include "proto/message/rendezvous_receive.h"
#include "proto/progress/poll.h"
#include "proto/state/reply.h"
#include "proto/state/request.h"

#define NAP_FIRST (20 * MICROSECOND)
#define NAP_MAX MILLISECOND
/* A goodbye only saves the peer one dial. */
#define GOODBYE_WAIT (50 * MILLISECOND)
/* For the transfers of a closed direction to end by themselves, and so spare their session. */
#define ABANDON_WAIT (200 * MILLISECOND)

typedef bool peer_test(struct peer *peer);

static void discard_unsent(struct peer *peer)
{
	requests_throttle(peer, THROTTLE_NONE);
	list_for_each_safe (&peer->tx.requests[REQUESTS_QUEUED], struct request, request, node) {
		if (!(request->flags & FI_INJECT))
			request_finish(request, FI_ECANCELED);
		else if (flags_are_message(request->flags))
			request->flags &= ~FI_FENCE;
	}
}

static bool has_request(const struct peer *peer, bool (*test)(const struct request *request))
{
	for (size_t list = 0; list < REQUEST_LISTS; list++)
		list_for_each (&peer->tx.requests[list], struct request, request, node)
			if (test(request))
				return true;
	return false;
}

static bool is_undelivered_inject(const struct request *request)
{
	return request->flags & FI_INJECT && request->state != REQUEST_SENT;
}

static bool uses_its_buffers(const struct request *request)
{
	return (request->flags & (FI_INJECT | FI_READ)) != FI_INJECT;
}

static bool is_owed(struct peer *peer)
{
	if (peer->session.state == SESSION_IDLE || peer->fault)
		return false;
	if (rendezvous_is_helped(peer))
		return true;
	if (peer->leaving)
		return false;
	if (has_request(peer, is_undelivered_inject))
		return true;
	list_for_each (&peer->tx.replies, struct reply, reply, node)
		if (reply->kind == REPLY_FRAME)
			return true;
	if (peer->lanes && !list_empty(&peer->lanes->resend))
		return true;
	return peer->session.peer_nonce && !peer_link(peer)->drained(peer->session.connection);
}

static bool uses_transmit_buffers(struct peer *peer)
{
	return has_request(peer, uses_its_buffers);
}

static bool uses_receive_buffers(struct peer *peer)
{
	return peer->rx.inbound.kind == INBOUND_RECEIVE || !list_empty(&peer->rx.rendezvous);
}

/* Moves each peer to "settled" once it is no longer busy. */
static void wait_for(struct engine *engine, struct list *peers, peer_test *is_busy,
		     struct list *settled, uint64_t patience)
{
	uint64_t deadline = clock_now() + patience;

	for (uint64_t nap = NAP_FIRST;; nap = min_size(2 * nap, NAP_MAX)) {
		bool worked = poll_worker(engine->worker);

		list_for_each_safe (peers, struct peer, peer, held_node) {
			if (!is_busy(peer)) {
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

void linger_engine(struct engine *engine)
{
	struct list owed = LIST_INITIALIZER(owed);
	struct list settled = LIST_INITIALIZER(settled);
	struct list done = LIST_INITIALIZER(done);

	engine_lock(engine);
	peers_hold_all(engine, &owed);
	list_for_each (&owed, struct peer, peer, held_node)
		discard_unsent(peer);
	wait_for(engine, &owed, is_owed, &settled, settings.linger);
	list_for_each (&owed, struct peer, peer, held_node)
		log_alert("%s has not taken all that was sent to it within FI_WEFT_LINGER: closing "
			  "anyway",
			  peer_name(peer).text);

	list_for_each (&settled, struct peer, peer, held_node)
		if (peer_is_connected(peer))
			reply_send(peer, &(struct wire_head){.type = WIRE_BYE},
				   sizeof(struct wire_head));
	wait_for(engine, &settled, is_owed, &done, GOODBYE_WAIT);
	peers_let_go(&owed);
	peers_let_go(&settled);
	peers_let_go(&done);
	engine_unlock(engine);
}

/* Only the end of its session makes a peer let go of a buffer. */
static void end_sessions(struct engine *engine, struct list *peers, peer_test *uses_buffers)
{
	struct list ending = LIST_INITIALIZER(ending);

	list_for_each (peers, struct peer, peer, held_node)
		peer->session.parting = true;
	wait_for(engine, peers, is_owed, &ending, settings.linger);
	list_splice(peers, &ending);
	list_for_each (peers, struct peer, peer, held_node) {
		peer->session.parting = false;
		peer_wake(peer);
		if (!uses_buffers(peer))
			continue;
		log_warn("a context has closed in the middle of a transfer with %s: all that is "
			 "under way with that peer fails",
			 peer_name(peer).text);
		session_end(peer, FI_ECANCELED);
	}
}

/* Returns the test for whether a peer still uses the buffers of that direction. */
static peer_test *discard_waiting(struct engine *engine, struct list *peers, bool receives)
{
	struct bindings *bindings = &engine->bindings;
	struct counter **counters = bindings->counters;

	if (receives) {
		bindings->receive_queue = NULL;
		counters[COUNT_RECEIVE] = NULL;
		receives_cancel_all(engine->inbox);
		return uses_receive_buffers;
	}
	bindings->transmit_queue = NULL;
	counters[COUNT_SEND] = counters[COUNT_READ] = counters[COUNT_WRITE] = NULL;
	list_for_each (peers, struct peer, peer, held_node)
		discard_unsent(peer);
	return uses_transmit_buffers;
}

void engine_abandon(struct engine *engine, bool receives)
{
	struct list busy = LIST_INITIALIZER(busy);
	struct list settled = LIST_INITIALIZER(settled);

	engine_lock(engine);
	peers_hold_all(engine, &busy);

	peer_test *uses_buffers = discard_waiting(engine, &busy, receives);

	wait_for(engine, &busy, uses_buffers, &settled, ABANDON_WAIT);
	if (!list_empty(&busy))
		end_sessions(engine, &busy, uses_buffers);
	peers_let_go(&busy);
	peers_let_go(&settled);
	engine_unlock(engine);
}
