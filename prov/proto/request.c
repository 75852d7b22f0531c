/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* The life of a request. */
#include "proto/request.h"

#include <stdlib.h>

#include "base/log.h"
#include "link/verbs/pin.h"
#include "proto/dispatch.h"
#include "proto/report.h"

static bool grow_ids(struct id_table *ids)
{
	size_t capacity = max_size(2 * (size_t)ids->capacity, 64);
	uintptr_t *entries = capacity > UINT32_MAX
				     ? NULL
				     : reallocarray(ids->entries, capacity, sizeof(*entries));

	if (!entries)
		return false;
	for (size_t id = ids->capacity; id < capacity; id++)
		entries[id] = (id + 1) << 1 | 1;
	ids->entries = entries;
	ids->capacity = capacity;
	return true;
}

static void take_id(struct id_table *ids, struct request *request)
{
	request->id = ids->first_free;
	ids->first_free = ids->entries[request->id] >> 1;
	ids->entries[request->id] = (uintptr_t)request;
}

static void return_id(struct id_table *ids, uint32_t id)
{
	ids->entries[id] = (uintptr_t)ids->first_free << 1 | 1;
	ids->first_free = id;
}

struct request *request_find(struct peer *peer, uint32_t id)
{
	const struct id_table *ids = &peer->engine->ids;

	if (id >= ids->capacity || ids->entries[id] & 1)
		return NULL;

	struct request *request = (struct request *)ids->entries[id];

	return request->peer == peer && request->answered && !request->queued && !request->streaming
		       ? request
		       : NULL;
}

bool requests_use_counter(const struct engine *engine, const struct counter *counter)
{
	const struct id_table *ids = &engine->ids;

	for (uint32_t id = 0; id < ids->capacity; id++)
		if (!(ids->entries[id] & 1) &&
		    ((const struct request *)ids->entries[id])->counter == counter)
			return true;
	return false;
}

static bool copy_payload(struct request *request)
{
	size_t length = iov_length(request->iov, request->iov_count);
	void *copy = request->small;

	if (length > sizeof(request->small) && !(copy = request->copy = malloc(length)))
		return false;
	iov_gather(copy, request->iov, request->iov_count, 0, length);
	request->iov[0] = (struct iovec){copy, length};
	request->iov_count = 1;
	return true;
}

static void fill(struct request *request, const struct post *post)
{
	for (size_t i = 0; i < post->iov_count; i++)
		request->iov[request->iov_count++] = post->iov[i];
	if (flags_are_message(post->flags))
		return;
	for (size_t i = 0; i < post->remote_count; i++)
		request->remote[request->remote_count++] = post->remote[i];
	if (!(post->flags & FI_ATOMIC))
		return;
	request->datatype = post->datatype;
	request->operation = post->operation;
	for (size_t i = 0; i < post->compare_count; i++)
		request->iov[request->iov_count++] = post->compare[i];
	for (size_t i = 0; i < post->result_count; i++)
		request->result[request->result_count++] = post->result[i];
}

static void count_post(const struct request *request)
{
	struct peer_statistics *statistics = request->peer->statistics;
	struct trace_subject subject = request->peer->subject;
	uintptr_t id = (uintptr_t)request;
	uint64_t key = request->remote_count ? request->remote[0].key : 0;

	if (flags_are_message(request->flags)) {
		trace_event(SEND_POST, subject, id, request->tag, request->length,
			    !!(request->flags & FI_TAGGED));
	} else if (request->flags & FI_ATOMIC) {
		add_unshared(&statistics->atomics, 1);
		trace_event(ATOMIC_POST, subject, id, key, request->length, 0);
	} else if (request->flags & FI_READ) {
		add_unshared(&statistics->reads, 1);
		add_unshared(&statistics->bytes_read, request->length);
		trace_event(READ_POST, subject, id, key, request->length, 0);
	} else {
		add_unshared(&statistics->writes, 1);
		add_unshared(&statistics->bytes_written, request->length);
		trace_event(WRITE_POST, subject, id, key, request->length, 0);
	}
}

static void set_queued(struct request *request, bool queued)
{
	int change = queued - request->queued;

	request->queued = queued;
	request->peer->queued[flags_are_message(request->flags)] += change;
	add_unshared(&request->peer->statistics->queued, change);
}

static bool reserve(struct engine *engine)
{
	return (engine->ids.first_free < engine->ids.capacity || grow_ids(&engine->ids)) &&
	       pool_reserve(&engine->requests);
}

ALWAYS_INLINE struct request *take(struct peer *peer, const struct post *post, size_t length)
{
	struct request *request = pool_take(&peer->engine->requests);

	request->token = TOKEN_REQUEST;
	request->way = WAY_NONE;
	request->peer = peer;
	request->flags = post->flags;
	request->context = post->context;
	request->counter = post->counter;
	request->error = 0;
	request->queued = request->answered = request->offered = false;
	request->streaming = request->diverted = request->faltered = false;
	request->transfers = 0;
	request->length = length;
	request->sent = request->moved = request->flush = 0;
	request->tag = post->tag;
	request->data = post->data;
	request->pin = request->copy = NULL;
	request->iov_count = request->remote_count = request->result_count = 0;
	fill(request, post);
	return request;
}

int request_open(struct peer *peer, const struct post *post, size_t length)
{
	struct engine *engine = peer->engine;

	if (unlikely(!reserve(engine)))
		return log_error(-FI_ENOMEM, "out of memory for an operation");

	struct request *request = take(peer, post, length);

	if (flags_are_rma_read(request->flags))
		request->flags &= ~FI_INJECT;
	if (request->flags & FI_INJECT && !copy_payload(request)) {
		pool_put(&engine->requests, request);
		return log_error(-FI_ENOMEM, "out of memory for the copy of an inject");
	}
	take_id(&engine->ids, request);
	list_append(&peer->requests, &request->node);
	set_queued(request, true);
	count_post(request);
	return 0;
}

void request_open_sent(struct peer *peer, const struct post *post, size_t length)
{
	struct request *request = take(peer, post, length);

	request->sent = length;
	request->answered = true;
	take_id(&peer->engine->ids, request);
	list_append(&peer->awaiting, &request->node);
	request_set_way(request, WAY_FRAMES);
	count_post(request);
}

void request_dequeue(struct request *request, struct list *list)
{
	list_remove(&request->node);
	list_append(list, &request->node);
	set_queued(request, false);
}

void request_requeue(struct request *request, struct list *position)
{
	if (position != &request->node) {
		list_remove(&request->node);
		list_append(position, &request->node);
	}
	set_queued(request, true);
}

ALWAYS_INLINE void count_way(struct request *request, int change)
{
	struct peer *peer = request->peer;

	if (request->way == WAY_NONE || flags_are_message(request->flags))
		return;
	*(request->way == WAY_NATIVE ? &peer->natives : &peer->framed) += change;
	if (flags_are_rma_read(request->flags))
		peer->open_reads += change;
}

void request_set_way(struct request *request, enum way way)
{
	count_way(request, -1);
	request->way = way;
	count_way(request, 1);
}

ALWAYS_INLINE struct counter *counter_of(const struct request *request)
{
	enum counter_role role = flags_are_message(request->flags) ? COUNT_SEND
				 : request->flags & FI_READ	   ? COUNT_READ
								   : COUNT_WRITE;

	return request->counter ? request->counter : request->peer->engine->bindings.counters[role];
}

ALWAYS_INLINE struct completion completion_of(const struct request *request)
{
	uint64_t kind =
		request->flags & (FI_MSG | FI_TAGGED | FI_RMA | FI_ATOMIC | FI_READ | FI_WRITE);

	return (struct completion){.context = request->context,
				   .flags = flags_are_message(kind) ? kind | FI_SEND : kind,
				   .source = FI_ADDR_NOTAVAIL};
}

static COLD NOINLINE void report_failure(const struct request *request, int error)
{
	struct peer *peer = request->peer;
	struct completion completion = completion_of(request);

	trace_event(ERROR, peer->subject, (uintptr_t)request, 0, 0, error);
	add_unshared(&peer->statistics->errors, 1);
	report_error(peer->engine->bindings.transmit_queue, counter_of(request), &completion, error,
		     0);
}

void request_finish(struct request *request, int error)
{
	struct peer *peer = request->peer;
	struct engine *engine = peer->engine;

	if (request->pin)
		pin_release(request->pin);
	if (likely(!error))
		trace_event(COMPLETE, peer->subject, (uintptr_t)request, 0, request->length, 0);
	if (likely(!error && !engine->closing)) {
		struct completion completion = completion_of(request);

		report_success(engine->bindings.transmit_queue, counter_of(request), request->flags,
			       &completion);
	} else if (!engine->closing) {
		report_failure(request, error);
	}
	list_remove(&request->node);
	if (request->queued)
		set_queued(request, false);
	else if (unlikely(!list_empty(&peer->requests)))
		peer_wake(peer); /* A fence or an order may have waited for this one. */
	count_way(request, -1);
	if (unlikely(engine->ordered))
		peer_review(peer);
	if (unlikely(request->copy))
		free(request->copy); /* NOLINT(*.Malloc): it misses that the list has shrunk */
	return_id(&engine->ids, request->id);
	pool_put(&engine->requests, request);
}

void requests_fail(struct peer *peer, int error)
{
	struct list *lists[] = {&peer->flush.writes, &peer->awaiting, &peer->parked,
				&peer->requests};

	for (size_t i = 0; i < ARRAY_SIZE(lists); i++)
		while (!list_empty(lists[i]))
			request_finish(list_first(lists[i], struct request, node), error);
}

size_t request_segments(const struct request *request, size_t offset,
			struct wire_segment segments[IOV_LIMIT])
{
	size_t count = 0;

	for (size_t i = 0; i < request->remote_count; i++) {
		const struct fi_rma_iov *remote = &request->remote[i];

		if (offset && offset >= remote->len) {
			offset -= remote->len;
			continue;
		}
		segments[count++] = (struct wire_segment){remote->addr + offset,
							  remote->len - offset, remote->key};
		offset = 0;
	}
	return count;
}

static COLD int check_refusal(const struct request *request, int error)
{
	const char *name = flags_are_message(request->flags) ? "message" : "access";
	const struct fi_rma_iov *remote = request->remote_count ? request->remote : NULL;

	if (error > EHWPOISON)
		return -EPROTO;
	if (remote)
		log_warn("%s refused an %s of %zu bytes at %#" PRIx64 " with key %#" PRIx64 ": %s",
			 peer_name(request->peer).text, name, request->length, remote->addr,
			 remote->key, fi_strerror(error == ENOKEY ? FI_ENOKEY : error));
	else
		log_warn("%s could not take a %s of %zu bytes: %s", peer_name(request->peer).text,
			 name, request->length, fi_strerror(error));
	return 0;
}

int request_handle_ack(struct peer *peer, const struct wire_answer *frame, struct payload payload)
{
	struct request *request = request_find(peer, frame->id);
	int error = frame->head.number;

	if (!request || (error ? check_refusal(request, error)
			       : request->flags & FI_READ && request->moved != request->length))
		return -EPROTO;
	request_finish(request, error == ENOKEY ? FI_ENOKEY : error);
	return 0;
}
