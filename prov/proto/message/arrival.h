/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Takes messages off the link. A small one that the oldest receive takes is inlined into the poll.
 */
#pragma once

#include "proto/state/peer.h"
#include "proto/state/report.h"

int arrival_on_message(struct peer *peer, const struct wire_message *frame, struct payload payload);
int arrival_on_begin(struct peer *peer, const struct wire_begin *frame, struct payload payload);
int arrival_on_more(struct peer *peer, const struct wire_head *frame, struct payload payload);
/* Where in a receive the payload of the next MORE frame will go; perhaps nowhere. */
struct iovec arrival_place(const struct peer *peer);
int arrival_on_rts(struct peer *peer, const struct wire_rts *frame, struct payload payload);
/* The peer's session has ended: fails the receives that it had begun to fill. */
void arrivals_fail(struct peer *peer, int error);
/* Whether a receive that the peer has begun to fill has this counter. */
bool arrivals_use_counter(const struct peer *peer, const struct counter *counter);
void arrival_trace_whole(struct peer *peer, const struct receive *receive, uint64_t tag,
			 size_t length);

/*
 * Returns false, having changed nothing, unless the oldest posted receive is plain and takes the
 * message. "tagged" is a constant, so that no address has to wait for the frame's cache line.
 */
ALWAYS_INLINE bool arrival_fill_first(struct engine *engine, struct peer *peer,
				      const struct wire_message *message, ssize_t length,
				      bool tagged)
{
	struct inbox *inbox = engine->inbox;
	struct posted_queue *queue = &inbox->posted[tagged];
	struct receive *receive = list_first(&queue->entries, struct receive, match.node);
	uint64_t tag = message->tag;

	if (unlikely(list_empty(&queue->entries) ||
		     !posted_takes(&receive->match, peer->source, tag) || length > receive->room))
		return false;

	struct completion completion = {
		.context = receive->context,
		.flags = received_flags((message->flags & WIRE_HAS_DATA) | tagged),
		.length = length,
		.buffer = receive->iov[0].iov_base,
		.data = message->data,
		.tag = tag,
		.source = peer->fi_addr};
	uint64_t flags = receive->flags;
	struct peer_statistics *statistics = peer->statistics;

	posted_queue_remove(queue, &receive->match);
	pool_put(&inbox->receives, receive);
	if (tracing())
		arrival_trace_whole(peer, receive, tag, length);
	add_unshared(&statistics->messages_received, 1);
	add_unshared(&statistics->bytes_received, length);
	add_unshared(&inbox->statistics->receives_posted, -1);
	copy_bytes(completion.buffer, message + 1, length);
	report_success(engine->bindings.receive_queue, engine->bindings.counters[COUNT_RECEIVE],
		       flags, &completion);
	return true;
}

/* Whether arrival_deliver() may be tried. Only a frame that it leaves can change that. */
ALWAYS_INLINE bool arrival_may_hurry(const struct engine *engine, const struct peer *peer)
{
	return likely(!engine->closing && !peer->fault && peer->rx.inbound.kind == INBOUND_NONE) &&
	       (!(engine->bindings.capabilities & FI_SOURCE) || peer_knows_fi_addr(peer));
}

/* Returns false, having changed nothing, if the frame needs its handler. */
ALWAYS_INLINE bool arrival_deliver(struct engine *engine, struct peer *peer,
				   const struct frame *frame)
{
	const struct wire_message *message = frame->bytes;
	ssize_t length = (ssize_t)frame->length - (ssize_t)sizeof(*message);

	if (unlikely(length < 0 || message->type != WIRE_MESSAGE))
		return false;
	if (message->flags & WIRE_TAGGED)
		return arrival_fill_first(engine, peer, message, length, true);
	return arrival_fill_first(engine, peer, message, length, false);
}
