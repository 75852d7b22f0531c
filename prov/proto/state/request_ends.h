/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* The books that are kept when a request begins and ends, for a small access to inline. */
#pragma once

#include "proto/state/report.h"
#include "proto/state/request.h"

ALWAYS_INLINE struct request *request_take(struct peer *peer, const struct post *post)
{
	struct request *request = pool_take(&peer->engine->requests);

	request->token = TOKEN_REQUEST;
	request->peer = peer;
	request->serial = ++peer->tx.last_serial;
	request->flags = post->flags;
	request->context = post->context;
	request->length = post->length;
	memset(&request->counter, 0,
	       offsetof(struct request, iov_count) - offsetof(struct request, counter));
	request->counter = post->counter;
	request->tag = post->tag;
	request->data = post->data;
	return request;
}

/* From now on the peer and the application can name it. */
ALWAYS_INLINE void request_name(struct engine *engine, struct request *request)
{
	struct id_table *ids = &engine->ids;

	context_index_add(&engine->contexts, &request->by_context, request->context);
	request->id = ids->first_free;
	ids->first_free = ids->entries[request->id] >> 1;
	ids->entries[request->id] = (uintptr_t)request;
}

ALWAYS_INLINE void request_give_back(struct engine *engine, struct request *request)
{
	struct id_table *ids = &engine->ids;

	context_index_remove(&engine->contexts, &request->by_context);
	ids->entries[request->id] = (uintptr_t)ids->first_free << 1 | 1;
	ids->first_free = request->id;
	pool_put(&engine->requests, request);
}

ALWAYS_INLINE void request_count_access(const struct request *request, struct peer *peer, bool read,
					uint64_t key, size_t length)
{
	struct peer_statistics *statistics = peer->statistics;

	if (read) {
		add_unshared(&statistics->reads, 1);
		add_unshared(&statistics->bytes_read, length);
		trace_event(READ_POST, peer->subject, (uintptr_t)request, key, length, 0);
	} else {
		add_unshared(&statistics->writes, 1);
		add_unshared(&statistics->bytes_written, length);
		trace_event(WRITE_POST, peer->subject, (uintptr_t)request, key, length, 0);
	}
}

/*
 * For an access whose one transfer is about to start, without an order. A request is at hand, and
 * an inject fits into it.
 */
ALWAYS_INLINE struct request *request_open_access(struct peer *peer, const struct access *access,
						  bool read)
{
	size_t length = access->local.iov_len;
	struct request *request = request_take(peer, &(struct post){.flags = access->flags,
								    .context = access->context,
								    .length = length});

	request->iov_count = request->remote_count = 1;
	request->iov[0] = access->local;
	request->remote[0] = (struct fi_rma_iov){access->address, length, access->key};
	request_name(peer->engine, request);
	request->state = REQUEST_POSTED;
	list_append(&peer->tx.requests[REQUESTS_STARTED], &request->node);
	peer->tx.tally.rdma++;
	peer->tx.tally.reads += read;
	request_count_access(request, peer, read, access->key, length);
	if (request->flags & FI_INJECT) {
		copy_bytes(request->small, request->iov[0].iov_base, length);
		request->iov[0].iov_base = request->small;
	}
	return request;
}

/*
 * request_finish() for a write of request_open_access() that is still POSTED and has succeeded.
 * Returns false, having done nothing, if there is more to do than to report it.
 */
ALWAYS_INLINE bool request_finish_write(struct request *request)
{
	struct peer *peer = request->peer;
	struct engine *engine = peer->engine;

	assert(request->state == REQUEST_POSTED && request->flags & FI_WRITE);
	if (unlikely(tracing() || engine->contexts.oldest.count ||
		     request_first(peer, REQUESTS_QUEUED) ||
		     engine->bindings.counters[COUNT_WRITE]))
		return false;
	peer->tx.tally.rdma--;
	list_remove(&request->node);

	struct completion completion = {.context = request->context,
					.flags = FI_RMA | FI_WRITE,
					.source = FI_ADDR_NOTAVAIL};
	uint64_t flags = request->flags;

	request_give_back(engine, request);
	report_success(engine->bindings.transmit_queue, NULL, flags, &completion);
	return true;
}
