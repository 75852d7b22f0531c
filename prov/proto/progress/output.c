/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * A peer's output is, in this order: frames to be sent again, stripes, replies, the steps of
 * rendezvous, requests, and a flush. Only requests ever wait for anything but room on the link.
 */
#include "proto/progress/output.h"

#include "proto/lane/resend.h"
#include "proto/lane/stripe.h"
#include "proto/message/budget.h"
#include "proto/message/rendezvous_receive.h"
#include "proto/message/rendezvous_send.h"
#include "proto/message/send.h"
#include "proto/progress/dispatch.h"
#include "proto/rma/initiator.h"
#include "proto/rma/rdma.h"
#include "proto/rma/target.h"

enum method {
	METHOD_NONE, /* not yet */
	METHOD_PARK,
	METHOD_FRAMES,
	METHOD_RDMA,
};

/*
 * The one place that orders operations. It is asked about the head of the queue, so all that was
 * posted before is parked, under way or complete. What is under way by RDMA may come back to the
 * queue, and then stands before this request again.
 */
static enum method choose_method(const struct request *request)
{
	const struct peer *peer = request->peer;
	const struct tally *tally = &peer->tx.tally;
	uint64_t flags = request->flags;
	bool ordered = peer->engine->ordered;

	if (flags & FI_FENCE && peer_has_requests(peer, REQUESTS_PARKED))
		return METHOD_NONE;
	if (flags_are_message(flags) && peer->tx.throttle == THROTTLE_PAUSE)
		return METHOD_PARK;
	/* The target serves a read piece by piece, and a broken one again. */
	if (ordered && (tally->draining || (tally->reads && !flags_are_rma_read(flags))))
		return METHOD_NONE;

	/* RDMA overtakes frames that the target has yet to read. */
	bool stays_behind_frames =
		(ordered && tally->framed) ||
		(flags & FI_FENCE && !(flags & (FI_INJECT_COMPLETE | FI_TRANSMIT_COMPLETE)));

	if (flags & FI_RMA && !stays_behind_frames && rdma_suits(request))
		return METHOD_RDMA;
	if (tally->unanswered >= WIRE_UNANSWERED_MAX && flags_are_answered_at_once(flags))
		return METHOD_NONE;
	return ordered && tally->rdma ? METHOD_NONE : METHOD_FRAMES;
}

static bool send_frames(struct request *request)
{
	return flags_are_message(request->flags) ? send_advance(request) : initiator_send(request);
}

/* An access that the adapters should have carried out. */
static COLD void trace_copying(const struct request *request)
{
	struct peer *peer = request->peer;

	if (request->flags & FI_RMA && peer_reach(peer) == REACH_RDMA &&
	    request->length > peer_link(peer)->traits.framed_max)
		trace_record(TRACE_ACCESS_STREAM, peer->subject, (uintptr_t)request, 0,
			     request->length - request->moved, 0);
}

/* Returns whether the next request may be tried. */
static bool start(struct request *request)
{
	switch (choose_method(request)) {
	case METHOD_PARK:
		request_enter(request, REQUEST_PARKED);
		return true;
	case METHOD_FRAMES:
		if (tracing())
			trace_copying(request);
		return send_frames(request);
	case METHOD_RDMA:
		return rdma_post(request);
	default:
		return false;
	}
}

static bool move_request(struct peer *peer)
{
	struct request *request = request_first(peer, REQUESTS_CURRENT);

	if (request)
		return request->state == REQUEST_POSTING ? rdma_post(request)
							 : send_frames(request);
	request = request_first(peer, REQUESTS_QUEUED);
	return request && start(request);
}

void output_move_requests(struct peer *peer)
{
	while (peer_is_connected(peer) && move_request(peer))
		requests_check(peer);
	if (peer_is_connected(peer) && rdma_wants_flush(peer))
		rdma_flush(peer);
	requests_check(peer);
}

/* Returns whether all of it is out. */
static bool move_reply(struct peer *peer, struct reply *reply)
{
	switch (reply->kind) {
	case REPLY_RENDEZVOUS:
		return rendezvous_stream(reply);
	case REPLY_CANCEL:
		return rendezvous_send_cancel(peer, reply);
	case REPLY_THROTTLE:
		return budget_tell(peer);
	case REPLY_READ:
		return target_stream(peer, reply->id, &reply->read);
	default:
		return reply_send_queued(peer, reply);
	}
}

static void move_stripes(struct peer *peer)
{
	struct transfer_result result;

	stripes_move(peer);
	while (stripes_next_result(peer, &result))
		dispatch_result(&result);
}

static bool move(struct peer *peer)
{
	uint32_t steps = peer->tx.steps;

	if (!peer_is_connected(peer)) {
		if (peer->lanes)
			resend_move(peer);
		return peer->tx.steps != steps;
	}
	if (stripes_are_under_way(peer))
		move_stripes(peer);
	list_for_each_safe (&peer->tx.replies, struct reply, reply, node) {
		if (!move_reply(peer, reply))
			break;
		reply_close(peer, reply);
	}
	rendezvous_move(peer);
	if (unlikely(peer->rma.copy))
		target_move_copy(peer);
	output_move_requests(peer);
	if (list_empty(&peer->tx.busy_node))
		peer_unstall(peer);
	return peer->tx.steps != steps;
}

bool output_move_all(struct worker *worker)
{
	struct list turn = LIST_INITIALIZER(turn);
	bool moved = false;

	list_splice(&turn, &worker->busy);
	while (!list_empty(&turn)) {
		struct peer *peer = list_first(&turn, struct peer, tx.busy_node);

		list_detach(&peer->tx.busy_node);
		moved |= move(peer);
	}
	return moved;
}
