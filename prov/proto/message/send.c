/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Puts a message's frames on the link: one, a stream of them, or an RTS. */
#include "proto/message/send.h"

#include "proto/message/rendezvous_send.h"
#include "proto/state/stream.h"

static void trace_departure(struct peer *peer, const void *id, uint64_t tag, size_t length)
{
	trace_event(MESSAGE_OUT, peer->subject, (uintptr_t)id, tag, length,
		    peer_next_ordinal_out(peer));
}

/* Nothing else is in flight under the engine's own address, so that serves as the id. */
void send_trace_whole(struct peer *peer, uint64_t flags, uint64_t tag, size_t length)
{
	uintptr_t id = (uintptr_t)peer->engine;

	trace_record(TRACE_SEND_POST, peer->subject, id, tag, length, !!(flags & FI_TAGGED));
	trace_departure(peer, peer->engine, tag, length);
}

bool send_at_once(struct peer *peer, const struct post *post)
{
	void *payload = send_begin_whole(peer, post->flags, post->tag, post->data, post->length);

	if (!payload)
		return false;
	iov_gather(payload, post->iov, post->iov_count, 0, post->length);
	send_end_whole(peer, post->flags, post->length, post->counter, post->context);
	return true;
}

static uint8_t ack_flag(uint64_t flags)
{
	if (!(flags & SEND_LEVELS))
		return 0;
	return flags & FI_MATCH_COMPLETE ? WIRE_ACK_MATCH : WIRE_ACK_ARRIVAL;
}

static bool send_first_frame(struct request *request)
{
	struct peer *peer = request->peer;
	size_t length = request->length;
	bool large =
		length > link_eager_max(peer->session.connection) && !(request->flags & FI_INJECT);
	bool rendezvous = large || send_is_throttled(peer, request->flags, length);
	bool bulk = !rendezvous && stream_is_bulk(request);
	bool lends = bulk && !(request->flags & SEND_LEVELS) && stream_would_lend(request);
	uint64_t flags = request->flags | (lends ? FI_TRANSMIT_COMPLETE : 0);
	size_t payload = rendezvous || bulk ? 0 : min_size(length, CHUNK_SIZE);
	uint8_t ack = ack_flag(flags);
	struct wire_rts rts = {.begin = {{WIRE_BEGIN, wire_flags_of(request->flags) | ack,
					  request->tag, request->data},
					 request->id,
					 length}};
	size_t header = sizeof(rts.begin);

	if (rendezvous) {
		rts.begin.message.type = WIRE_RTS;
		header = sizeof(rts);
	} else if (payload == length && !ack) {
		rts.begin.message.type = WIRE_MESSAGE;
		header = sizeof(rts.begin.message);
	}

	uint8_t *frame = peer_reserve(peer, header + payload);

	if (!frame)
		return false;
	trace_departure(peer, request, request->tag, length);
	if (large)
		rts.window = rendezvous_open_window(request, 0);
	memcpy(frame, &rts, header);
	iov_gather(frame + header, request->iov, request->iov_count, 0, payload);
	if (!rendezvous && payload < length)
		stream_commit_part(peer, header + payload);
	else
		peer_commit(peer, header + payload, flags & FI_MORE);
	send_count(peer, length);
	request->flags = flags;
	request->sent = payload;
	request_enter(request, rendezvous ? REQUEST_ANNOUNCED : REQUEST_SENDING);
	if (large)
		rendezvous_pin_ahead(request, 0, rts.window.length);
	return true;
}

bool send_advance(struct request *request)
{
	if (request->state == REQUEST_QUEUED && !send_first_frame(request))
		return false;
	if (request->state == REQUEST_ANNOUNCED)
		return true;
	if (!stream_frames(request, (struct wire_answer){.head.type = WIRE_MORE},
			   sizeof(struct wire_head), &request->sent, request->length))
		return false;
	if (request->flags & SEND_LEVELS)
		request_enter(request, REQUEST_SENT);
	else
		request_finish(request, 0);
	return true;
}
