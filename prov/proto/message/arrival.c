/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Takes each message in: into a receive, or among the unexpected ones. */
#include "proto/message/arrival.h"

#include "base/log.h"
#include "proto/message/budget.h"
#include "proto/message/receive.h"
#include "proto/message/rendezvous_receive.h"
#include "proto/message/unexpected.h"
#include "proto/state/reply.h"

static struct receive *find_receive(struct peer *peer, const struct envelope *envelope)
{
	struct inbox *inbox = peer->engine->inbox;
	struct posted_queue *queue = &inbox->posted[envelope->flags & WIRE_TAGGED];

	for (struct posted *posted;
	     (posted = posted_queue_find(queue, peer->source, envelope->tag));) {
		struct receive *receive = container_of(posted, struct receive, match);

		if (receive_fits(receive, envelope->length))
			return receive;
		receive_retire(inbox, peer->engine, receive);
	}
	return NULL;
}

static void count(struct peer *peer, const struct envelope *envelope)
{
	trace_event(MESSAGE_IN, peer->subject, 0, envelope->tag, envelope->length,
		    envelope->ordinal);
	add_unshared(&peer->statistics->messages_received, 1);
	add_unshared(&peer->statistics->bytes_received, envelope->length);
}

static struct envelope envelope_of(const struct peer *peer, const struct wire_message *frame,
				   uint64_t length, uint32_t id)
{
	return (struct envelope){.tag = frame->tag,
				 .data = frame->data,
				 .length = length,
				 .id = id,
				 .ordinal = peer_next_ordinal_in(peer),
				 .flags = frame->flags};
}

static COLD int starve(struct peer *peer)
{
	if (!peer->rx.starved)
		log_warn("out of memory for a message from %s: it waits until there is some",
			 peer_name(peer).text);
	peer->rx.starved = true;
	return -ENOMEM;
}

/* Decides where the message in peer->rx.inbound.envelope goes. An RTS has a window. */
static int place(struct peer *peer, const struct wire_window *window)
{
	struct inbound *inbound = &peer->rx.inbound;
	const struct envelope *envelope = &inbound->envelope;

	inbound->left = envelope->length;
	if (unlikely(peer->engine->closing)) {
		count(peer, envelope);
		inbound->kind = window ? INBOUND_NONE : INBOUND_DISCARD;
		return 0;
	}
	if (unlikely(!unexpected_reserve(peer->engine->inbox)))
		return starve(peer);

	struct receive *receive = find_receive(peer, envelope);

	if (receive) {
		count(peer, envelope);
		inbound->receive = receive_match(peer, receive, envelope);
		if (window)
			rendezvous_open(peer, inbound->receive, envelope, window);
		else
			inbound->kind = INBOUND_RECEIVE;
		return 0;
	}
	if (unlikely(!budget_admits(peer, envelope, !window)))
		return -EPROTO;
	inbound->message =
		window ? unexpected_open(peer, envelope, MESSAGE_ANNOUNCED, sizeof(*window))
		       : unexpected_open(peer, envelope, MESSAGE_ARRIVING, envelope->length);
	if (!inbound->message)
		return starve(peer);
	count(peer, envelope);
	trace_event(UNEXPECTED, peer->subject, 0, envelope->tag, envelope->length,
		    envelope->ordinal);
	if (window)
		memcpy(inbound->message->payload, window, sizeof(*window));
	else
		inbound->kind = INBOUND_UNEXPECTED;
	return 0;
}

static void take(struct peer *peer, struct payload payload)
{
	struct inbound *inbound = &peer->rx.inbound;
	const struct envelope *envelope = &inbound->envelope;
	size_t offset = envelope->length - inbound->left;
	enum inbound_kind kind = inbound->kind;

	if (kind == INBOUND_RECEIVE)
		iov_scatter(inbound->receive->iov, inbound->receive->iov_count, offset,
			    payload.bytes, payload.length);
	else if (kind == INBOUND_UNEXPECTED)
		copy_bytes(inbound->message->payload + offset, payload.bytes, payload.length);
	inbound->left -= payload.length;
	if (inbound->left) {
		peer_expect(peer);
		return;
	}

	inbound->kind = INBOUND_NONE;
	if (kind == INBOUND_DISCARD)
		return;
	if (envelope->flags & WIRE_ACK_ARRIVAL)
		reply_acknowledge(peer, envelope->id, 0);
	else if (envelope->flags & WIRE_ACK_MATCH && kind == INBOUND_RECEIVE)
		reply_acknowledge_match(peer, envelope->id, 0);
	if (kind == INBOUND_RECEIVE)
		receive_finish(peer, inbound->receive, envelope, 0);
	else
		unexpected_complete(inbound->message);
}

static int begin(struct peer *peer, struct envelope envelope, struct payload payload)
{
	if (peer->rx.inbound.kind != INBOUND_NONE || envelope.length > WIRE_EAGER_MAX ||
	    payload.length > envelope.length)
		return -EPROTO;
	peer->rx.inbound.envelope = envelope;

	int error = place(peer, NULL);

	if (!error)
		take(peer, payload);
	return error;
}

int arrival_on_message(struct peer *peer, const struct wire_message *frame, struct payload payload)
{
	if (frame->flags & ~(WIRE_TAGGED | WIRE_HAS_DATA))
		return -EPROTO;
	return begin(peer, envelope_of(peer, frame, payload.length, 0), payload);
}

int arrival_on_begin(struct peer *peer, const struct wire_begin *frame, struct payload payload)
{
	return begin(peer, envelope_of(peer, &frame->message, frame->length, frame->id), payload);
}

int arrival_on_rts(struct peer *peer, const struct wire_rts *frame, struct payload payload)
{
	const struct wire_begin *first = &frame->begin;

	if (peer->rx.inbound.kind != INBOUND_NONE)
		return -EPROTO;
	peer->rx.inbound.envelope = envelope_of(peer, &first->message, first->length, first->id);
	return place(peer, &frame->window);
}

int arrival_on_more(struct peer *peer, const struct wire_head *frame, struct payload payload)
{
	if (peer->rx.inbound.kind == INBOUND_NONE || payload.length > peer->rx.inbound.left)
		return -EPROTO;
	take(peer, payload);
	return 0;
}

struct iovec arrival_place(const struct peer *peer)
{
	const struct inbound *inbound = &peer->rx.inbound;

	if (inbound->kind != INBOUND_RECEIVE)
		return (struct iovec){0};
	return iov_slice(inbound->receive->iov, inbound->receive->iov_count,
			 inbound->envelope.length - inbound->left, inbound->left);
}

void arrivals_fail(struct peer *peer, int error)
{
	struct inbound *inbound = &peer->rx.inbound;

	budget_forget(peer);
	rendezvous_fail_all(peer, error);
	if (inbound->kind == INBOUND_RECEIVE)
		receive_finish(peer, inbound->receive, &inbound->envelope, error);
	inbound->kind = INBOUND_NONE;
	unexpected_abandon(peer);
}

bool arrivals_use_counter(const struct peer *peer, const struct counter *counter)
{
	list_for_each (&peer->rx.rendezvous, struct rendezvous, rendezvous, node)
		if (rendezvous->receive->counter == counter)
			return true;
	return peer->rx.inbound.kind == INBOUND_RECEIVE &&
	       peer->rx.inbound.receive->counter == counter;
}

/* If another thread has sent it, the clock must not be read ahead of the message. */
void arrival_trace_whole(struct peer *peer, const struct receive *receive, uint64_t tag,
			 size_t length)
{
	if (link_may_stay_in_process(peer->session.connection))
		cpu_finish_instructions();
	trace_record(TRACE_RECEIVED, peer->subject, (uintptr_t)receive, tag, length,
		     peer_next_ordinal_in(peer));
}
