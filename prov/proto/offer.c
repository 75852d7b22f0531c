/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Opens windows on an offered message, streams it, or copies a share of it for the receiver. */
#include "proto/offer.h"

#include "link/verbs/pin.h"
#include "proto/domain.h"
#include "proto/output.h"

static void close_window(struct request *request)
{
	if (request->pin)
		pin_release(request->pin);
	request->pin = NULL;
}

struct wire_window offer_open_window(struct request *request, size_t offset)
{
	struct peer *peer = request->peer;
	struct iovec piece = iov_piece(request->iov, request->iov_count, offset);
	uint32_t key = 0;

	close_window(request);
	if (peer_on_verbs(peer)) {
		request->pin =
			pin_acquire(peer->engine->domain->device, piece.iov_base, &piece.iov_len);
		if (request->pin)
			key = pin_remote_key(request->pin);
		else
			piece = (struct iovec){0};
	} else if (!shm_of(peer->connection)->single_copy) {
		piece = (struct iovec){0};
	}
	trace_event(RENDEZVOUS_OFFER, peer->subject, (uintptr_t)request, offset, piece.iov_len, 0);
	return (struct wire_window){(uintptr_t)piece.iov_base, piece.iov_len, key};
}

static struct request *find_offer(struct peer *peer, const struct wire_pull *pull)
{
	struct request *request = request_find(peer, pull->answer.id);

	return request && request->offered && pull->length && pull->offset < request->length &&
			       pull->length <= request->length - pull->offset
		       ? request
		       : NULL;
}

int offer_handle_pull(struct peer *peer, const struct wire_pull *frame, struct payload payload)
{
	struct request *request = find_offer(peer, frame);
	struct wire_next next = {.answer = {{WIRE_WINDOW, 0, 0}, frame->answer.id}};

	if (!request)
		return -EPROTO;
	if (!(frame->answer.head.flags & WIRE_STREAM))
		next.window = offer_open_window(request, frame->offset);
	if (next.window.length) {
		reply_send(peer, &next, sizeof(next));
		return 0;
	}
	close_window(request);

	struct reply *reply = reply_open(peer, REPLY_OFFER, request->id);

	if (reply) {
		trace_event(RENDEZVOUS_STREAM, peer->subject, (uintptr_t)request, frame->offset,
			    frame->length, 0);
		request->streaming = true;
		reply->offer.request = request;
		reply->offer.offset = frame->offset;
		reply->offer.end = frame->offset + frame->length;
	}
	return 0;
}

bool offer_stream(struct reply *reply)
{
	struct request *request = reply->offer.request;

	request->streaming =
		!output_stream(request, (struct wire_answer){{WIRE_DATA, 0, 0}, reply->id},
			       sizeof(struct wire_answer), &reply->offer.offset, reply->offer.end);
	return !request->streaming;
}

int offer_handle_help(struct peer *peer, const struct wire_help *frame, struct payload payload)
{
	struct request *request = find_offer(peer, &frame->pull);

	if (!request || peer_on_verbs(peer))
		return -EPROTO;

	struct shm_connection *connection = shm_of(peer->connection);
	struct iovec piece = iov_piece(request->iov, request->iov_count, frame->pull.offset);
	struct wire_answer helped = {{WIRE_HELPED, 0, 0}, request->id};

	if (piece.iov_len < frame->pull.length)
		return -EPROTO;
	if (!connection->single_copy || !shm_claim(connection, frame->ticket, false))
		return 0;
	helped.head.number =
		-shm_write(connection, piece.iov_base, frame->address, frame->pull.length);
	reply_send(peer, &helped, sizeof(helped));
	return 0;
}
