/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * A round takes an access from the queue, through RDMA, to its completion or back to the queue.
 * rdma.c starts its transfers. This is what follows them: results, the flush and the NOTICE.
 */
#pragma once

#include "proto/rma/rkeys.h"
#include "proto/state/request.h"

/* An access that has had so many rounds without progress goes in frames. */
#define FRUITLESS_ROUNDS_MAX 3

/* RDMA takes the request no further in this round. It returns to the queue, or is found whole. */
void round_drain(struct request *request);
/* Tells the target of the round. "early": right behind its writes, without waiting for results. */
void round_notice(struct request *request, bool early);
/* Starts the flush that round_wants_flush() has found due. */
void round_flush(struct peer *peer);
void rdma_take_result(struct request *request, const struct transfer_result *result);
void rdma_take_flush_result(struct peer *peer, const struct transfer_result *result);
int round_on_noted(struct peer *peer, const struct wire_noted *frame, struct payload payload);

static inline uint32_t request_right(const struct request *request)
{
	return request->flags & FI_WRITE ? TERM_WRITE : TERM_READ;
}

/* The part of a remote range that lies at an offset in the request, and behind it. */
static inline struct wire_segment request_segment(const struct request *request, size_t offset)
{
	const struct fi_rma_iov *remote = request->remote;

	for (; offset >= remote->len; remote++)
		offset -= remote->len;
	return (struct wire_segment){remote->addr + offset, remote->len - offset, remote->key};
}

/* Whether the bytes at that offset must go to the attachment's region. */
static inline bool request_is_attached(const struct request *request, size_t offset)
{
	return offset < request->rma.attachment.until;
}

static inline void round_begin_first(struct request *request, bool owes_notice)
{
	memset(&request->rma, 0, offsetof(struct request_rma, holds));
	request->rma.owes_notice = owes_notice;
}

static inline void round_begin(struct request *request)
{
	struct request_rma *rma = &request->rma;

	if (!request->returns) {
		round_begin_first(request, request->flags & FI_REMOTE_CQ_DATA);
		return;
	}
	rma->began = request->moved;
	rma->guarded = rma->noticing = rma->announced = rma->stale = rma->blocking = false;
	rma->hold_count = 0;
}

static inline bool round_wants_flush(const struct peer *peer)
{
	const struct flush *flush = &peer->rma.flush;

	return flush->wanted > flush->started && flush->started == flush->finished &&
	       (!flush->deferred || peer->engine->worker->batching);
}

static inline void round_await_flush(struct request *request)
{
	struct flush *flush = &request->peer->rma.flush;

	request->flush = flush->started + 1;
	/* A flush that a break has cut off has given its number back. */
	flush->wanted = max_size(flush->wanted, request->flush);
	flush->deferred = request->flags & FI_MORE;
	if (flush->deferred)
		peer_wake(request->peer);
}
