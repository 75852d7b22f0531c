/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Frames that a peer waits for. They go in order, and between the frames of any request. */
#pragma once

#include "base/iov.h"
#include "proto/state/peer.h"

#define REPLY_FRAME_SIZE 104

enum reply_kind {
	REPLY_FRAME,
	REPLY_RENDEZVOUS, /* its payload */
	REPLY_CANCEL,	  /* of a rendezvous, unless that ends first */
	REPLY_THROTTLE,	  /* tells the throttle as it stands by then */
	REPLY_READ,	  /* the results of a read */
};

struct reply {
	struct list node;
	enum reply_kind kind;
	uint32_t id;
	size_t charge; /* to tx.owed_bytes */
	union {
		uint64_t serial; /* of the request to cancel */
		struct {
			size_t length;
			uint8_t *bytes; /* "small", or allocated */
			uint8_t small[REPLY_FRAME_SIZE];
		} frame;
		struct {
			struct request *request;
			size_t offset;
			size_t end;
		} rendezvous;
		struct segments read;
	};
};

/* Queues a reply for the caller to fill in. When memory has run out the session ends: NULL. */
struct reply *reply_open(struct peer *peer, enum reply_kind kind, uint32_t id);
/* The same, before all others. */
struct reply *reply_open_first(struct peer *peer, enum reply_kind kind);
void reply_queue_frame(struct peer *peer, const void *header, size_t length,
		       struct payload payload);
/* Puts a REPLY_FRAME on the link. Returns false if there is no room. */
bool reply_send_queued(struct peer *peer, const struct reply *reply);
void reply_close(struct peer *peer, struct reply *reply);
void replies_clear(struct peer *peer);

static inline bool reply_may_go(const struct peer *peer)
{
	return peer_is_connected(peer) && list_empty(&peer->tx.replies);
}

/* Sends a frame now, or a copy of it later. */
ALWAYS_INLINE void reply_send_with(struct peer *peer, const void *header, size_t length,
				   struct payload payload)
{
	uint8_t *frame = reply_may_go(peer) ? peer_reserve(peer, length + payload.length) : NULL;

	if (unlikely(!frame)) {
		reply_queue_frame(peer, header, length, payload);
		return;
	}
	memcpy(frame, header, length);
	copy_bytes(frame + length, payload.bytes, payload.length);
	peer_commit(peer, length + payload.length, false);
}

void reply_send(struct peer *peer, const void *header, size_t length);
/* error is a positive errno, or 0. */
void reply_acknowledge(struct peer *peer, uint32_t id, int error);
/* The same for a message that has waited for the application. */
void reply_acknowledge_match(struct peer *peer, uint32_t id, int error);

static inline struct wire_answer reply_ack(uint32_t id, int error)
{
	return (struct wire_answer){{WIRE_ACK, 0, error == FI_ENOKEY ? ENOKEY : error}, id};
}
