/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Sends messages. One that is small, and need wait for nothing, goes without a request. */
#pragma once

#include "proto/state/report.h"
#include "proto/state/request.h"

#define SEND_LEVELS (FI_TRANSMIT_COMPLETE | FI_DELIVERY_COMPLETE | FI_MATCH_COMPLETE)

/* Takes a QUEUED or SENDING message as far as the link has room. Returns whether it is all out. */
bool send_advance(struct request *request);
/* Returns false, having done nothing, if the message needs a request. */
bool send_at_once(struct peer *peer, const struct post *post);
COLD void send_trace_whole(struct peer *peer, uint64_t flags, uint64_t tag, size_t length);

ALWAYS_INLINE bool send_is_plain(uint64_t flags)
{
	return !(flags & (SEND_LEVELS | FI_FENCE));
}

/* Returns where the payload goes. */
ALWAYS_INLINE void *send_fill_header(void *frame, uint64_t flags, uint64_t tag, uint64_t data)
{
	struct wire_message *message = frame;

	*message = (struct wire_message){WIRE_MESSAGE, wire_flags_of(flags), tag, data};
	return message + 1;
}

ALWAYS_INLINE void send_count(struct peer *peer, size_t length)
{
	add_unshared(&peer->statistics->messages_sent, 1);
	add_unshared(&peer->statistics->bytes_sent, length);
}

ALWAYS_INLINE void send_report(struct engine *engine, struct counter *counter, uint64_t flags,
			       void *context)
{
	report_success(engine->bindings.transmit_queue, counter, flags,
		       &(struct completion){.context = context,
					    .flags = FI_SEND | (flags & (FI_MSG | FI_TAGGED)),
					    .source = FI_ADDR_NOTAVAIL});
}

/* An inject is as well kept by the receiver, which can then outlive its sender. */
ALWAYS_INLINE bool send_is_throttled(const struct peer *peer, uint64_t flags, size_t length)
{
	return unlikely(peer->tx.throttle) && length > WIRE_THROTTLED_MAX && !(flags & FI_INJECT);
}

/* Returns where the payload goes, or NULL if the message cannot go at once. */
ALWAYS_INLINE void *send_begin_whole(struct peer *peer, uint64_t flags, uint64_t tag, uint64_t data,
				     size_t length)
{
	if (!peer->tx.direct || !send_is_plain(flags) || length > CHUNK_SIZE ||
	    send_is_throttled(peer, flags, length))
		return NULL;

	void *frame = link_reserve(peer->session.connection, sizeof(struct wire_message) + length);

	if (unlikely(!frame))
		return NULL;
	if (tracing())
		send_trace_whole(peer, flags, tag, length);
	return send_fill_header(frame, flags, tag, data);
}

ALWAYS_INLINE void send_end_whole(struct peer *peer, uint64_t flags, size_t length,
				  struct counter *counter, void *context)
{
	struct engine *engine = peer->engine;

	peer_commit(peer, sizeof(struct wire_message) + length, flags & FI_MORE);
	send_count(peer, length);
	trace_event(COMPLETE, peer->subject, (uintptr_t)engine, 0, length, 0);
	send_report(engine, counter ? counter : engine->bindings.counters[COUNT_SEND], flags,
		    context);
}
