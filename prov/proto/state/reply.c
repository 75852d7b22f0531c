/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* The queue of replies that found no room. */
#include "proto/state/reply.h"

#include <stdlib.h>

#include "base/log.h"

/* Twice what the answers to WIRE_UNANSWERED_MAX of the largest atomics take. */
#define OWED_MAX (2 * (size_t)WIRE_UNANSWERED_MAX * (ATOMIC_SIZE + sizeof(struct reply)))

/* For a reply that only the peer has brought about. */
static void charge(struct peer *peer, struct reply *reply, size_t bytes)
{
	reply->charge = sizeof(*reply) + bytes;
	peer->tx.owed_bytes += reply->charge;
	if (likely(peer->tx.owed_bytes <= OWED_MAX) || peer->fault)
		return;
	log_warn("%s has asked for %zu MiB of answers, and takes none", peer_name(peer).text,
		 OWED_MAX / MIB);
	peer_abort(peer, EPROTO);
}

/* The peer would wait for ever for a reply that was dropped. */
static void *give_up(struct peer *peer)
{
	if (!peer->fault)
		log_warn("out of memory for a reply to %s", peer_name(peer).text);
	peer_abort(peer, ENOMEM);
	return NULL;
}

struct reply *reply_open(struct peer *peer, enum reply_kind kind, uint32_t id)
{
	struct reply *reply = pool_get(&peer->engine->replies);

	if (!reply)
		return give_up(peer);
	reply->kind = kind;
	reply->id = id;
	reply->charge = 0;
	if (kind == REPLY_READ)
		charge(peer, reply, 0);
	list_append(&peer->tx.replies, &reply->node);
	peer_wake(peer);
	return reply;
}

struct reply *reply_open_first(struct peer *peer, enum reply_kind kind)
{
	struct reply *reply = reply_open(peer, kind, 0);

	if (reply) {
		list_remove(&reply->node);
		list_prepend(&peer->tx.replies, &reply->node);
	}
	return reply;
}

void reply_close(struct peer *peer, struct reply *reply)
{
	peer->tx.owed_bytes -= reply->charge;
	if (reply->kind == REPLY_FRAME && reply->frame.bytes != reply->frame.small)
		free(reply->frame.bytes);
	list_remove(&reply->node);
	pool_put(&peer->engine->replies, reply);
}

/* The application decides how many of these there are. */
static bool is_unasked(const struct wire_head *head)
{
	return head->type == WIRE_REVOKE ||
	       (head->type == WIRE_ACK && head->flags & WIRE_ACK_MATCH);
}

void reply_queue_frame(struct peer *peer, const void *header, size_t length, struct payload payload)
{
	struct reply *reply = reply_open(peer, REPLY_FRAME, 0);
	size_t total = length + payload.length;

	if (!reply)
		return;
	reply->frame.length = total;
	reply->frame.bytes = total <= REPLY_FRAME_SIZE ? reply->frame.small : malloc(total);
	if (!reply->frame.bytes) {
		reply_close(peer, reply);
		give_up(peer);
		return;
	}
	if (!is_unasked(header))
		charge(peer, reply, total);
	memcpy(reply->frame.bytes, header, length);
	copy_bytes(reply->frame.bytes + length, payload.bytes, payload.length);
}

void reply_send(struct peer *peer, const void *header, size_t length)
{
	reply_send_with(peer, header, length, (struct payload){0});
}

void reply_acknowledge(struct peer *peer, uint32_t id, int error)
{
	struct wire_answer ack = reply_ack(id, error);

	reply_send_with(peer, &ack, sizeof(ack), (struct payload){0});
}

void reply_acknowledge_match(struct peer *peer, uint32_t id, int error)
{
	struct wire_answer ack = reply_ack(id, error);

	ack.head.flags = WIRE_ACK_MATCH;
	reply_send(peer, &ack, sizeof(ack));
}

bool reply_send_queued(struct peer *peer, const struct reply *reply)
{
	uint8_t *frame = peer_reserve(peer, reply->frame.length);

	if (frame) {
		memcpy(frame, reply->frame.bytes, reply->frame.length);
		peer_commit(peer, reply->frame.length, false);
	}
	return frame;
}

void replies_clear(struct peer *peer)
{
	list_for_each_safe (&peer->tx.replies, struct reply, reply, node)
		reply_close(peer, reply);
}
