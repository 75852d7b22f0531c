/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* A send, write, read or atomic, from its acceptance to its one completion. */
#pragma once

#include "proto/peer.h"

#define REQUEST_COPY_SIZE 64

enum way {
	WAY_NONE, /* it has not started */
	WAY_FRAMES,
	WAY_NATIVE,
};

struct request {
	enum token token;
	enum way way;
	struct list node;
	struct peer *peer;
	uint64_t flags;
	void *context;
	struct counter *counter;
	uint32_t id;
	int error;
	bool queued;	/* among the peer's requests or parked */
	bool answered;	/* an ACK or a last RESULT completes it */
	bool offered;	/* a rendezvous */
	bool streaming; /* a reply is reading from it */
	bool diverted;	/* the adapter could not finish it: frames take the rest */
	bool faltered;	/* a transfer has failed, and with it all those behind it */
	uint16_t datatype;
	uint16_t operation;
	uint32_t transfers;
	size_t length;
	size_t sent;	/* handed to the link */
	size_t moved;	/* by finished transfers, or by results */
	uint64_t flush; /* the number of the flush that it waits for, or 0 */
	uint64_t tag;
	uint64_t data;
	struct pin *pin;
	void *copy; /* allocated for an inject that is too long for "small" */

	size_t iov_count; /* for an atomic, of operands and then of compare values */
	size_t remote_count;
	size_t result_count;
	struct iovec iov[2 * IOV_LIMIT];
	struct fi_rma_iov remote[IOV_LIMIT];
	struct iovec result[IOV_LIMIT];
	uint8_t small[REQUEST_COPY_SIZE];
};

static inline bool flags_are_message(uint64_t flags)
{
	return flags & (FI_MSG | FI_TAGGED);
}

static inline bool flags_are_rma_read(uint64_t flags)
{
	return (flags & (FI_RMA | FI_READ)) == (FI_RMA | FI_READ);
}

/* If so, the next request cannot fail for want of memory, and will have request_next_id(). */
static inline bool request_is_at_hand(const struct engine *engine)
{
	return engine->ids.first_free < engine->ids.capacity && engine->requests.free;
}

static inline uint32_t request_next_id(const struct engine *engine)
{
	return engine->ids.first_free;
}

/* Queues it behind the peer's others. */
int request_open(struct peer *peer, const struct post *post, size_t length);
/* For an access whose one frame has just gone out. A request is at hand. */
void request_open_sent(struct peer *peer, const struct post *post, size_t length);
/* Moves it from the queue to the end of another list. */
void request_dequeue(struct request *request, struct list *list);
/* Puts it back, from any list, before that position in the queue. */
void request_requeue(struct request *request, struct list *position);
/* Keeps the peer's counts of accesses under way. */
void request_set_way(struct request *request, enum way way);
/* Reports it, with a positive error or 0, and frees it. */
void request_finish(struct request *request, int error);
void requests_fail(struct peer *peer, int error);
/* NULL unless that peer owes an answer to the request with this id. */
struct request *request_find(struct peer *peer, uint32_t id);
bool requests_use_counter(const struct engine *engine, const struct counter *counter);
/* The remote segments that lie behind an offset. Returns how many. */
size_t request_segments(const struct request *request, size_t offset,
			struct wire_segment segments[IOV_LIMIT]);
