/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Opens windows on an announced message, streams it, or copies a share of it for the receiver. */
#include "proto/message/rendezvous_send.h"

#include "proto/lane/stripe.h"
#include "proto/state/stream.h"

struct wire_window rendezvous_open_window(struct request *request, size_t offset)
{
	struct peer *peer = request->peer;
	struct iovec piece = iov_piece(request->iov, request->iov_count, offset);

	request_release_mr(request);
	if (peer_reach(peer) == REACH_RDMA)
		request->mr = peer_link(peer)->rdma->acquire(peer_device(peer), piece.iov_base,
							     &piece.iov_len,
							     request->flags & FLAG_DESCRIBED);
	if (!request->mr && peer_reach(peer) != REACH_COPY)
		piece = (struct iovec){0};
	trace_event(RENDEZVOUS_OFFER, peer->subject, (uintptr_t)request, offset, piece.iov_len, 0);

	struct link_mr *mr = request->mr;

	return (struct wire_window){
		link_address(mr ? mr->tag : 0, (uintptr_t)piece.iov_base), piece.iov_len,
		mr ? stripes_offer(peer, mr, piece.iov_len) : (struct rkey_set){{0}}};
}

void rendezvous_pin_ahead(struct request *request, size_t offset, size_t length)
{
	if (!request->mr || !request->mr->rdma->anticipate || offset + length == request->length)
		return;

	struct iovec piece = iov_piece(request->iov, request->iov_count, offset + length);

	if (piece.iov_len <= LINK_COPIED_MAX)
		return;
	/* The offer must not wait for the pinning. */
	peer_link(request->peer)->push(request->peer->session.link->link);
	request->mr->rdma->anticipate(peer_device(request->peer), piece.iov_base, piece.iov_len,
				      request->flags & FLAG_DESCRIBED);
}

static struct request *find_announced(struct peer *peer, const struct wire_cts *cts)
{
	struct request *request = request_find(peer, cts->answer.id);

	return request && request->state == REQUEST_ANNOUNCED && cts->length &&
			       cts->offset < request->length &&
			       cts->length <= request->length - cts->offset
		       ? request
		       : NULL;
}

int rendezvous_on_cts(struct peer *peer, const struct wire_cts *frame, struct payload payload)
{
	struct request *request = find_announced(peer, frame);
	struct wire_next next = {.answer = {{WIRE_WINDOW, 0, 0}, frame->answer.id}};

	if (!request)
		return -EPROTO;
	if (!(frame->answer.head.flags & WIRE_STREAM))
		next.window = rendezvous_open_window(request, frame->offset);
	if (next.window.length) {
		reply_send(peer, &next, sizeof(next));
		rendezvous_pin_ahead(request, frame->offset, next.window.length);
		return 0;
	}
	request_release_mr(request);

	struct reply *reply = reply_open(peer, REPLY_RENDEZVOUS, request->id);

	if (reply) {
		trace_event(RENDEZVOUS_STREAM, peer->subject, (uintptr_t)request, frame->offset,
			    frame->length, 0);
		request_enter(request, REQUEST_STREAMING);
		reply->rendezvous.request = request;
		reply->rendezvous.offset = frame->offset;
		reply->rendezvous.end = frame->offset + frame->length;
	}
	return 0;
}

bool rendezvous_stream(struct reply *reply)
{
	struct request *request = reply->rendezvous.request;

	if (!stream_frames(request, (struct wire_answer){{WIRE_DATA, 0, 0}, reply->id},
			   sizeof(struct wire_answer), &reply->rendezvous.offset,
			   reply->rendezvous.end))
		return false;
	request_enter(request, REQUEST_ANNOUNCED);
	return true;
}

int rendezvous_on_help(struct peer *peer, const struct wire_help *frame, struct payload payload)
{
	struct request *request = find_announced(peer, &frame->cts);
	const struct link_copy *copy = peer_link(peer)->copy;

	if (!request || !copy)
		return -EPROTO;

	struct connection *connection = peer->session.connection;
	struct iovec piece = iov_piece(request->iov, request->iov_count, frame->cts.offset);
	struct wire_answer helped = {{WIRE_HELPED, 0, 0}, request->id};

	if (piece.iov_len < frame->cts.length)
		return -EPROTO;
	if (connection->reach != REACH_COPY || !copy->claim(connection, frame->ticket, false))
		return 0;
	helped.head.number =
		-copy->write(connection, piece.iov_base, frame->address, frame->cts.length);
	reply_send(peer, &helped, sizeof(helped));
	return 0;
}

void rendezvous_withdraw(struct request *request)
{
	struct reply *reply = reply_open(request->peer, REPLY_CANCEL, request->id);

	if (reply)
		reply->serial = request->serial;
}

bool rendezvous_send_cancel(struct peer *peer, const struct reply *reply)
{
	const struct request *request = request_find(peer, reply->id);

	/* Its id may be another message's by now. */
	if (!request || request->serial != reply->serial)
		return true;

	struct wire_answer *frame = (struct wire_answer *)peer_reserve(peer, sizeof(*frame));

	if (!frame)
		return false;
	*frame = (struct wire_answer){{WIRE_CANCEL, 0, 0}, reply->id};
	peer_commit(peer, sizeof(*frame), false);
	return true;
}
