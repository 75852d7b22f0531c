/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Puts a message's frames on the link: one, a stream of them, or an offer. */
#include "proto/send.h"

#include "proto/offer.h"
#include "proto/output.h"

/* Beyond these, copying twice costs more than the round trip of a rendezvous. */
#define SHM_EAGER_MAX (128 * KIB)
#define VERBS_EAGER_MAX (16 * KIB)

static void trace_departure(struct peer *peer, const void *id, uint64_t tag, size_t length)
{
	trace_event(MESSAGE_OUT, peer->subject, (uintptr_t)id, tag, length,
		    load_relaxed(&peer->statistics->messages_sent) - peer->session.sent_before);
}

/* Nothing else is in flight under the engine's own address, so that serves as the id. */
static COLD void trace_whole_send(struct peer *peer, uint64_t flags, uint64_t tag, size_t length)
{
	uintptr_t id = (uintptr_t)peer->engine;

	trace_record(TRACE_SEND_POST, peer->subject, id, tag, length, !!(flags & FI_TAGGED));
	trace_departure(peer, peer->engine, tag, length);
}

/* Returns where the payload goes, or NULL if the message cannot go at once. */
ALWAYS_INLINE void *begin_whole(struct peer *peer, uint64_t flags, uint64_t tag, uint64_t data,
				size_t length)
{
	if (!peer->direct || !send_is_plain(flags) || length > CHUNK_SIZE)
		return NULL;

	void *frame = link_reserve(peer->connection, sizeof(struct wire_message) + length);

	if (unlikely(!frame))
		return NULL;
	if (tracing())
		trace_whole_send(peer, flags, tag, length);
	return send_fill_header(frame, flags, tag, data);
}

ALWAYS_INLINE void end_whole(struct peer *peer, uint64_t flags, size_t length,
			     struct counter *counter, void *context)
{
	struct engine *engine = peer->engine;

	peer_commit(peer, sizeof(struct wire_message) + length, flags & FI_MORE);
	send_count(peer, length);
	trace_event(COMPLETE, peer->subject, (uintptr_t)engine, 0, length, 0);
	send_report(engine, counter ? counter : engine->bindings.counters[COUNT_SEND], flags,
		    context);
}

bool send_at_once(struct peer *peer, const struct post *post, size_t length)
{
	void *payload = begin_whole(peer, post->flags, post->tag, post->data, length);

	if (!payload)
		return false;
	iov_gather(payload, post->iov, post->iov_count, 0, length);
	end_whole(peer, post->flags, length, post->counter, post->context);
	return true;
}

ssize_t engine_send_buffer_slowly(struct engine *engine, const void *buffer, size_t length,
				  fi_addr_t address, uint64_t tag, uint64_t data, uint64_t flags,
				  void *context)
{
	engine_lock(engine);

	struct peer *peer = routes_peek(&engine->routes, address);
	void *payload = NULL;

	if (likely(peer && peer->direct)) {
		output_prepare(peer);
		payload = begin_whole(peer, flags, tag, data, length);
	}
	if (likely(payload)) {
		copy_bytes(payload, buffer, length);
		end_whole(peer, flags, length, NULL, context);
	}
	engine_unlock(engine);
	if (likely(payload))
		return 0;
	return engine_transmit(engine,
			       &(struct post){.flags = flags,
					      .context = context,
					      .address = address,
					      .iov = &(struct iovec){(void *)buffer, length},
					      .iov_count = 1,
					      .length = length,
					      .tag = tag,
					      .data = data});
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
	size_t payload = min_size(length, CHUNK_SIZE);
	uint8_t ack = ack_flag(request->flags);
	struct wire_offer offer = {.begin = {{{WIRE_BEGIN, wire_flags_of(request->flags) | ack, 0},
					      request->tag,
					      request->data},
					     request->id,
					     length}};
	size_t header = sizeof(offer.begin);

	if (length > (peer_on_verbs(peer) ? VERBS_EAGER_MAX : SHM_EAGER_MAX)) {
		offer.begin.message.head.type = WIRE_OFFER;
		header = sizeof(offer);
		payload = 0;
	} else if (payload == length && !ack) {
		offer.begin.message.head.type = WIRE_MESSAGE;
		header = sizeof(offer.begin.message);
	}

	uint8_t *frame = peer_reserve(peer, header + payload);

	if (!frame)
		return false;
	trace_departure(peer, request, request->tag, length);
	request->offered = header == sizeof(offer);
	request->answered = request->offered || ack;
	request->sent = request->offered ? length : payload;
	if (request->offered)
		offer.window = offer_open_window(request, 0);
	memcpy(frame, &offer, header);
	iov_gather(frame + header, request->iov, request->iov_count, 0, payload);
	peer_commit(peer, header + payload, request->flags & FI_MORE);
	send_count(peer, length);
	request->way = WAY_FRAMES;
	return true;
}

bool send_advance(struct request *request)
{
	return (request->way == WAY_FRAMES || send_first_frame(request)) &&
	       output_stream(request, (struct wire_answer){.head.type = WIRE_MORE},
			     sizeof(struct wire_head), &request->sent, request->length);
}
