/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Keeps unexpected messages until a receive takes them, or their sender takes them back. */
#include "proto/message/unexpected.h"

#include <malloc.h>
#include <stdlib.h>

#include "proto/message/budget.h"
#include "proto/message/receive.h"
#include "proto/message/rendezvous_receive.h"
#include "proto/state/reply.h"

/* After a flood of more than this, the pools are given back. */
#define MESSAGES_KEPT 16384
/* The allocator would give longer ones back to the system, and each page would fault again. */
#define SPARE_MIN (32 * KIB)

static size_t footprint(const struct message *message)
{
	return message->size_class < MESSAGE_POOLS ? message_pool_sizes[message->size_class]
						   : sizeof(*message) + message->envelope.length;
}

static bool involves_sender(const struct message *message)
{
	return message->state == MESSAGE_ARRIVING || message->state == MESSAGE_ANNOUNCED ||
	       message->envelope.flags & WIRE_ACK_MATCH;
}

static struct message *allocate(struct inbox *inbox, size_t size)
{
	for (size_t i = 0; size >= SPARE_MIN && i < SPARE_MESSAGES; i++) {
		struct message *spare = inbox->spares[i];

		inbox->spares[i] = NULL;
		/* The budget counts only what is asked for, so one must not be much longer. */
		if (spare && malloc_usable_size(spare) - size <= size / 2)
			return spare;
		free(spare);
	}
	return malloc(size);
}

static void release(struct inbox *inbox, struct message *message)
{
	for (size_t i = 0; footprint(message) >= SPARE_MIN && i < SPARE_MESSAGES; i++) {
		if (!inbox->spares[i]) {
			inbox->spares[i] = message;
			return;
		}
	}
	free(message);
}

struct message *unexpected_open(struct peer *peer, const struct envelope *envelope,
				enum message_state state, size_t size)
{
	struct inbox *inbox = peer->engine->inbox;
	uint8_t size_class = 0;

	if (state == MESSAGE_ANNOUNCED && !hash_reserve(&peer->rx.announced))
		return NULL;
	size += offsetof(struct message, payload);
	while (size_class < MESSAGE_POOLS && size > message_pool_sizes[size_class])
		size_class++;

	struct message *message = size_class < MESSAGE_POOLS
					  ? pool_get(&inbox->messages[size_class])
					  : allocate(inbox, size);

	if (!message)
		return NULL;
	message->match.tag = envelope->tag;
	message->match.source = peer->source;
	message->peer = peer;
	message->envelope = *envelope;
	message->state = state;
	message->size_class = size_class;
	unexpected_queue_add(&inbox->unexpected[envelope->flags & WIRE_TAGGED], &message->match);
	inbox->message_peak = max_size(inbox->message_peak, ++inbox->message_count);

	peer_hold(peer);
	peer->rx.unfinished += involves_sender(message);
	if (state == MESSAGE_ANNOUNCED)
		hash_set(&peer->rx.announced, envelope->id, message);
	budget_charge(peer, footprint(message));
	add_unshared(&peer->statistics->unexpected, 1);
	return message;
}

void unexpected_complete(struct message *message)
{
	message->peer->rx.unfinished -= !(message->envelope.flags & WIRE_ACK_MATCH);
	message->state = MESSAGE_WHOLE;
}

void unexpected_unqueue(struct message *message)
{
	struct inbox *inbox = message->peer->engine->inbox;

	if (message->state == MESSAGE_ANNOUNCED)
		hash_remove(&message->peer->rx.announced, message->envelope.id);
	unexpected_queue_remove(&inbox->unexpected[message->envelope.flags & WIRE_TAGGED],
				&message->match);
}

static void unexpected_close(struct message *message)
{
	struct peer *peer = message->peer;
	struct inbox *inbox = peer->engine->inbox;

	peer->rx.unfinished -= involves_sender(message);
	budget_refund(peer, footprint(message));
	add_unshared(&peer->statistics->unexpected, -1);
	if (message->size_class < MESSAGE_POOLS)
		pool_put(&inbox->messages[message->size_class], message);
	else
		release(inbox, message);
	if (!--inbox->message_count && inbox->message_peak > MESSAGES_KEPT)
		inbox_trim(inbox);
	peer_let_go(peer);
}

bool unexpected_deliver(struct message *message, struct receive *posted)
{
	struct peer *peer = message->peer;
	const struct envelope *envelope = &message->envelope;
	struct receive *receive = receive_match(peer, posted, envelope);
	bool still_posted = receive != posted && !posted->retired;
	struct wire_window window;

	switch (message->state) {
	case MESSAGE_WHOLE:
		iov_scatter(receive->iov, receive->iov_count, 0, message->payload,
			    envelope->length);
		if (envelope->flags & WIRE_ACK_MATCH)
			reply_acknowledge_match(peer, envelope->id, 0);
		receive_finish(peer, receive, envelope, 0);
		break;
	case MESSAGE_ARRIVING:
		iov_scatter(receive->iov, receive->iov_count, 0, message->payload,
			    envelope->length - peer->rx.inbound.left);
		peer->rx.inbound.kind = INBOUND_RECEIVE;
		peer->rx.inbound.receive = receive;
		break;
	case MESSAGE_ANNOUNCED:
		memcpy(&window, message->payload, sizeof(window));
		rendezvous_open(peer, receive, envelope, &window);
		break;
	default:
		receive_finish(peer, receive, envelope, FI_ECONNRESET);
	}
	unexpected_close(message);
	return still_posted;
}

int unexpected_on_cancel(struct peer *peer, const struct wire_answer *frame, struct payload payload)
{
	struct message *message = hash_find(&peer->rx.announced, frame->id);

	if (message) {
		unexpected_unqueue(message);
		unexpected_close(message);
		reply_acknowledge(peer, frame->id, FI_ECANCELED);
	}
	return 0;
}

/* Returns whether it is lost. */
static bool part_from_sender(struct message *message)
{
	message->peer->rx.unfinished -= involves_sender(message);
	message->envelope.flags &= ~WIRE_ACK_MATCH;
	if (message->state != MESSAGE_WHOLE)
		message->state = MESSAGE_LOST;
	return message->state == MESSAGE_LOST;
}

void unexpected_abandon(struct peer *peer)
{
	struct inbox *inbox = peer->engine->inbox;

	hash_clear(&peer->rx.announced);
	if (!peer->rx.unfinished)
		return;
	hash_for_each (&inbox->claimed, slot) {
		struct message *message = slot->value;

		if (message->peer == peer)
			part_from_sender(message);
	}
	for (size_t tagged = 0; tagged < 2; tagged++) {
		list_for_each_safe (&inbox->unexpected[tagged].entries, struct message, message,
				    match.node) {
			if (message->peer == peer && part_from_sender(message)) {
				unexpected_unqueue(message);
				unexpected_close(message);
			}
		}
	}
}

static struct hash_slot *find_claim(struct engine *engine)
{
	hash_for_each (&engine->inbox->claimed, slot)
		if (((struct message *)slot->value)->peer->engine == engine)
			return slot;
	return NULL;
}

void unexpected_drop_all(struct engine *engine)
{
	struct inbox *inbox = engine->inbox;

	for (struct hash_slot *slot; (slot = find_claim(engine));)
		unexpected_close(hash_remove(&inbox->claimed, slot->key));
	for (size_t tagged = 0; tagged < 2; tagged++) {
		list_for_each_safe (&inbox->unexpected[tagged].entries, struct message, message,
				    match.node) {
			if (message->peer->engine == engine) {
				unexpected_unqueue(message);
				unexpected_close(message);
			}
		}
	}
}
