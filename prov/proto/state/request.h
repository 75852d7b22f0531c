/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* A send, write, read or atomic, from its acceptance to its one completion. */
#pragma once

#include "proto/state/peer.h"

#define REQUEST_COPY_SIZE 64

/*
 * X(NAME, its list, the states that may follow). A request may end in any of them.
 * docs/architecture.md draws them.
 *
 * QUEUED     nothing of what is left of it is in the link's hands
 * PARKED     a message that a pause has set aside
 * SENDING    some of its frames are out
 * SENT       all are, and an ACK or a last RESULT will end it
 * ANNOUNCED  a rendezvous whose RTS is out
 * STREAMING  a reply is sending the payload of that rendezvous
 * POSTING    some of its RDMA transfers have started
 * POSTED     all have; their results, or the answer to a NOTICE, are awaited
 * DRAINING   RDMA cannot finish it, and the results of its transfers are awaited
 * FLUSHING   the peer's adapter has run it; a flush is to show it visible, and in the right pages
 */
#define REQUEST_STATES(X)                                                         \
	X(QUEUED, QUEUED, TO(PARKED) | TO(SENDING) | TO(ANNOUNCED) | TO(POSTING)) \
	X(PARKED, PARKED, TO(QUEUED))                                             \
	X(SENDING, CURRENT, TO(SENT))                                             \
	X(SENT, STARTED, 0)                                                       \
	X(ANNOUNCED, STARTED, TO(STREAMING))                                      \
	X(STREAMING, STARTED, TO(ANNOUNCED))                                      \
	X(POSTING, CURRENT, TO(POSTED) | TO(DRAINING))                            \
	X(POSTED, STARTED, TO(DRAINING) | TO(FLUSHING))                           \
	X(DRAINING, STARTED, TO(QUEUED))                                          \
	X(FLUSHING, FLUSHING, TO(POSTED))

enum request_state {
#define X(name, ...) REQUEST_##name,
	REQUEST_STATES(X)
#undef X
};

struct request {
	enum token token;
	enum request_state state;
	struct list node;
	struct peer *peer;
	uint64_t serial; /* its place in the order of posting, which decides every other order */
	uint64_t flags;
	void *context;
	struct context_entry by_context; /* until it is cancelled */
	uint32_t id;
	uint8_t datatype;
	uint8_t operation;
	size_t length;

	/* From here to iov_count, all begin as zeros. */
	struct counter *counter;
	int error;
	uint16_t transfers; /* under way */
	uint16_t returns;   /* how often it has come back to the queue from RDMA */
	size_t sent;	    /* handed to the link */
	size_t moved;	    /* by finished transfers, or by results */
	uint64_t flush;	    /* the number of the flush that it waits for, or 0 */
	uint64_t tag;
	uint64_t data;
	struct link_mr *mr;
	void *copy;	/* allocated for an inject that is too long for "small" */
	bool cancelled; /* so any failure is FI_ECANCELED */
	uint8_t result_count;

	uint8_t iov_count; /* for an atomic, of operands and then of compare values */
	uint8_t remote_count;
	struct iovec iov[2 * IOV_LIMIT];
	struct fi_rma_iov remote[IOV_LIMIT];
	struct iovec result[IOV_LIMIT];
	uint8_t small[REQUEST_COPY_SIZE];
	struct request_rma rma; /* set up by rma/ */
};

static inline bool flags_are_message(uint64_t flags)
{
	return flags & (FI_MSG | FI_TAGGED);
}

static inline bool flags_are_rma_read(uint64_t flags)
{
	return (flags & (FI_RMA | FI_READ)) == (FI_RMA | FI_READ);
}

/* Whether its answer, once it is SENT, needs nothing of the peer's application. */
static inline bool flags_are_answered_at_once(uint64_t flags)
{
	if (!flags_are_message(flags))
		return true;
	return flags & (FI_TRANSMIT_COMPLETE | FI_DELIVERY_COMPLETE) &&
	       !(flags & FI_MATCH_COMPLETE);
}

static inline bool request_is_unbegun(const struct request *request)
{
	return (request->state == REQUEST_QUEUED || request->state == REQUEST_PARKED) &&
	       !request->returns;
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

/* NULL if that list is empty. */
static inline struct request *request_first(const struct peer *peer, enum request_list list)
{
	const struct list *requests = &peer->tx.requests[list];

	return list_empty(requests) ? NULL : list_first(requests, struct request, node);
}

/* Queues it behind the peer's others. */
int request_open(struct peer *peer, const struct post *post);
/* For an access whose one frame has just gone out. A request is at hand. */
void request_open_sent(struct peer *peer, const struct post *post);
/* The only way to another state. */
void request_enter(struct request *request, enum request_state state);
/* Reports it, with a positive error or 0, and frees it. */
void request_finish(struct request *request, int error);
/* Ends one that has not begun. Those behind it still wait for any fence that it had. */
void request_withdraw(struct request *request);
void requests_fail(struct peer *peer, int error);
/* That peer's request with this id, in any state; or NULL. */
struct request *request_by_id(struct peer *peer, uint32_t id);
/* NULL unless that peer owes an answer to the request with this id. */
struct request *request_find(struct peer *peer, uint32_t id);
bool requests_use_counter(const struct engine *engine, const struct counter *counter);
/* The oldest with that context that is not yet marked, or NULL. */
struct request *request_mark_cancelled(struct engine *engine, const void *context);
void requests_throttle(struct peer *peer, enum throttle throttle);
/* Lets go of the registration under a rendezvous's window. */
void request_release_mr(struct request *request);

int request_on_ack(struct peer *peer, const struct wire_answer *frame, struct payload payload);
int requests_on_throttle(struct peer *peer, const struct wire_head *frame, struct payload payload);

/* With assertions, works out anew all that is derived from the peer's requests, and compares. */
#ifdef NDEBUG
#define requests_check(peer) ((void)(peer))
#else
void requests_check(const struct peer *peer);
#endif
