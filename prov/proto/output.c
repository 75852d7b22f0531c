/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * A peer's output is, in this order: replies, the steps of pulls, requests, and a flush. Only
 * requests ever wait for anything but room on the link.
 */
#include "proto/output.h"

#include "proto/access.h"
#include "proto/dispatch.h"
#include "proto/native.h"
#include "proto/pull.h"
#include "proto/reply.h"
#include "proto/send.h"
#include "proto/session.h"

bool output_stream(struct request *request, struct wire_answer head, size_t header, size_t *offset,
		   size_t end)
{
	struct peer *peer = request->peer;

	for (int frames = 0; *offset < end; frames++) {
		if (frames == FRAMES_PER_TURN) {
			peer_wake(peer);
			return false;
		}

		size_t length = min_size(end - *offset, CHUNK_SIZE);
		uint8_t *frame = peer_reserve(peer, header + length);

		if (!frame)
			return false;
		memcpy(frame, &head, header);
		iov_gather(frame + header, request->iov, request->iov_count, *offset, length);
		peer_commit(peer, header + length, false);
		*offset += length;
	}
	return true;
}

static bool passes_fence(struct request *request)
{
	const struct peer *peer = request->peer;

	if (likely(!(request->flags & FI_FENCE)))
		return true;
	if (!list_empty(&peer->awaiting) || !list_empty(&peer->flush.writes) ||
	    !list_empty(&peer->parked))
		return false;
	request->flags &= ~FI_FENCE;
	/* RDMA would overtake messages that the target has yet to read. */
	request->diverted |= request->flags & FI_RMA &&
			     !(request->flags & (FI_INJECT_COMPLETE | FI_TRANSMIT_COMPLETE));
	return true;
}

/* Returns whether the request has left the queue. */
static bool advance(struct request *request)
{
	struct peer *peer = request->peer;
	bool message = flags_are_message(request->flags);

	if (request->way == WAY_NONE) {
		if (!passes_fence(request))
			return false;
		if (message && unlikely(peer->paused)) {
			list_remove(&request->node);
			list_append(&peer->parked, &request->node);
			return true;
		}
		if (!message && peer->keys.count && native_suits(request)) {
			if (peer->engine->ordered && peer->open_reads &&
			    !(request->flags & FI_READ))
				return false;
			request_set_way(request, WAY_NATIVE);
		} else if (peer_holds_frames(peer) &&
			   (peer->natives || !flags_are_rma_read(request->flags))) {
			return false;
		}
	}
	if (request->way == WAY_NATIVE)
		return native_advance(request);
	if (!(message ? send_advance(request) : access_advance(request)))
		return false;
	if (request->answered)
		request_dequeue(request, &peer->awaiting);
	else
		request_finish(request, 0);
	return true;
}

static void move_requests(struct peer *peer)
{
	while (!list_empty(&peer->requests) && peer_is_connected(peer) &&
	       advance(list_first(&peer->requests, struct request, node)))
		;
	if (peer->flush.wanted && peer_is_connected(peer))
		native_flush(peer);
	peer_review(peer);
}

static bool move(struct peer *peer)
{
	uint32_t steps = peer->steps;

	if (!peer_is_connected(peer))
		return false;
	replies_move(peer);
	pulls_move(peer);
	move_requests(peer);
	if (list_empty(&peer->busy_node))
		peer_unstall(peer);
	return peer->steps != steps;
}

bool output_move_all(struct engine *engine)
{
	struct list turn = LIST_INITIALIZER(turn);
	bool moved = false;

	list_splice(&turn, &engine->busy);
	while (!list_empty(&turn)) {
		struct peer *peer = list_first(&turn, struct peer, busy_node);

		list_detach(&peer->busy_node);
		moved |= move(peer);
	}
	return moved;
}

static int transmit(struct peer *peer, const struct post *post)
{
	bool message = flags_are_message(post->flags);
	size_t length = post->length;

	if (peer_is_connected(peer))
		output_prepare(peer);
	if (message ? send_at_once(peer, post, length) : access_at_once(peer, post, length))
		return 0;
	if (peer->queued[message] >= peer->engine->bindings.queue_size) {
		engine_poll(peer->engine);
		return -FI_EAGAIN;
	}

	int error = request_open(peer, post, length);

	if (unlikely(error)) {
		peer_release(peer);
	} else if (unlikely(peer->state == PEER_IDLE)) {
		session_dial(peer);
	} else {
		peer_expect(peer);
		move_requests(peer);
	}
	return error;
}

ssize_t engine_transmit(struct engine *engine, const struct post *post)
{
	engine_lock(engine);

	struct peer *peer = routes_peek(&engine->routes, post->address);
	int error = likely(peer) ? 0 : peer_resolve(engine, post->address, &peer);

	if (likely(!error))
		error = transmit(peer, post);
	engine_unlock(engine);
	return error;
}

void output_unpark(struct peer *peer)
{
	struct list *position = peer->requests.next;

	/* What has started must go on, and what was diverted is older. */
	for (; position != &peer->requests; position = position->next) {
		const struct request *request = container_of(position, struct request, node);

		if (request->way == WAY_NONE && !request->diverted)
			break;
	}
	list_splice(position, &peer->parked);
	peer->paused = false;
	peer_review(peer);
	peer_wake(peer);
}

int output_handle_pause(struct peer *peer, const struct wire_head *frame, struct payload payload)
{
	/* A closing endpoint must still deliver what was injected. */
	peer->paused = !peer->engine->closing;
	peer_review(peer);
	return 0;
}

int output_handle_resume(struct peer *peer, const struct wire_head *frame, struct payload payload)
{
	output_unpark(peer);
	return 0;
}
