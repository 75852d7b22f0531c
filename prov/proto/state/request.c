/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* The life of a request: every change of its state, and all that is derived from states. */
#include "proto/state/request.h"

#include <stdlib.h>

#include "base/log.h"
#include "proto/state/request_ends.h"

#define TO(name) (1U << REQUEST_##name)
#define WAITING (TO(QUEUED) | TO(PARKED) | TO(SENDING) | TO(POSTING))
#define FRAMED (TO(SENDING) | TO(SENT))
#define RDMA (TO(POSTING) | TO(POSTED) | TO(DRAINING))

/* Beyond this many requests, a check is put off for as many steps, to keep its cost linear. */
#define CHECKED_ALWAYS 128

static const struct {
	enum request_list list;
	unsigned int next;
} states[] = {
#define X(name, list, next) {REQUESTS_##list, next},
	REQUEST_STATES(X)
#undef X
};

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

struct request *request_by_id(struct peer *peer, uint32_t id)
{
	const struct id_table *ids = &peer->engine->ids;

	if (id >= ids->capacity || ids->entries[id] & 1)
		return NULL;

	struct request *request = (struct request *)ids->entries[id];

	return request->peer == peer ? request : NULL;
}

struct request *request_find(struct peer *peer, uint32_t id)
{
	struct request *request = request_by_id(peer, id);

	return request && 1U << request->state & (TO(SENT) | TO(ANNOUNCED)) ? request : NULL;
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
	request->iov_count = request->remote_count = 0;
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
	} else {
		request_count_access(request, request->peer, request->flags & FI_READ, key,
				     request->length);
	}
}

ALWAYS_INLINE void tally_count(struct tally *tally, const struct request *request, int change)
{
	unsigned int state = 1U << request->state;
	bool message = flags_are_message(request->flags);

	if (state & WAITING)
		tally->waiting[message] += change;
	if (state & TO(SENT) && flags_are_answered_at_once(request->flags))
		tally->unanswered += change;
	if (message)
		return;
	if (state & FRAMED)
		tally->framed += change;
	if (state & RDMA)
		tally->rdma += change;
	if (state & TO(DRAINING))
		tally->draining += change;
	if (state & (FRAMED | RDMA) && flags_are_rma_read(request->flags))
		tally->reads += change;
}

ALWAYS_INLINE void count(const struct request *request, int change)
{
	struct peer *peer = request->peer;

	tally_count(&peer->tx.tally, request, change);
	if (1U << request->state & WAITING)
		add_unshared(&peer->statistics->queued, change);
}

/* Takes up a state, at a position in its list. */
ALWAYS_INLINE void join(struct request *request, enum request_state state, struct list *position)
{
	lock_assert_held(request->peer->engine->lock);
	request->state = state;
	count(request, 1);
	list_append(position, &request->node);
}

ALWAYS_INLINE void leave(struct request *request)
{
	lock_assert_held(request->peer->engine->lock);
	count(request, -1);
	list_remove(&request->node);
}

/* The first node in the queue, from "position" on, that was posted after the request. */
static struct list *place_in_queue(const struct request *request, struct list *position)
{
	while (position != &request->peer->tx.requests[REQUESTS_QUEUED] &&
	       container_of(position, struct request, node)->serial < request->serial)
		position = position->next;
	return position;
}

/* A fence or an order may have kept the head of the queue waiting for a request that has moved on.
 */
ALWAYS_INLINE void retry_queue(struct peer *peer)
{
	if (unlikely(!list_empty(&peer->tx.requests[REQUESTS_QUEUED])))
		peer_wake(peer);
}

void request_enter(struct request *request, enum request_state state)
{
	struct peer *peer = request->peer;
	struct list *list = &peer->tx.requests[states[state].list];

	assert(states[request->state].next & 1U << state);
	assert(states[state].list != REQUESTS_CURRENT || list_empty(list));
	leave(request);
	/* A fence holds a request back only until it first leaves the queue. */
	request->flags &= ~FI_FENCE;
	join(request, state, state == REQUEST_QUEUED ? place_in_queue(request, list->next) : list);
	if (state == REQUEST_QUEUED || state == REQUEST_DRAINING || state == REQUEST_FLUSHING)
		retry_queue(peer);
	peer_review(peer);
}

static void unpark(struct peer *peer)
{
	struct list *position = peer->tx.requests[REQUESTS_QUEUED].next;

	for (struct request *request; (request = request_first(peer, REQUESTS_PARKED));) {
		leave(request);
		position = place_in_queue(request, position);
		join(request, REQUEST_QUEUED, position);
	}
	retry_queue(peer);
}

void requests_throttle(struct peer *peer, enum throttle throttle)
{
	peer->tx.throttle = throttle;
	if (throttle != THROTTLE_PAUSE)
		unpark(peer);
	peer_review(peer);
}

int requests_on_throttle(struct peer *peer, const struct wire_head *frame, struct payload payload)
{
	if (frame->number > THROTTLE_PAUSE)
		return -EPROTO;
	/* A closing endpoint must still deliver what was injected. */
	requests_throttle(peer, peer->engine->closing ? THROTTLE_NONE : frame->number);
	return 0;
}

struct request *request_mark_cancelled(struct engine *engine, const void *context)
{
	struct context_entry *entry = context_index_find(&engine->contexts, context);

	if (!entry)
		return NULL;

	struct request *request = container_of(entry, struct request, by_context);

	context_index_detach(&engine->contexts, entry);
	request->cancelled = true;
	return request;
}

static bool reserve(struct engine *engine)
{
	return (engine->ids.first_free < engine->ids.capacity || grow_ids(&engine->ids)) &&
	       pool_reserve(&engine->requests);
}

int request_open(struct peer *peer, const struct post *post)
{
	struct engine *engine = peer->engine;

	if (unlikely(!reserve(engine)))
		return log_error(-FI_ENOMEM, "out of memory for an operation");

	struct request *request = request_take(peer, post);

	fill(request, post);
	if (flags_are_rma_read(request->flags))
		request->flags &= ~FI_INJECT;
	if (request->flags & FI_INJECT && !copy_payload(request)) {
		pool_put(&engine->requests, request);
		return log_error(-FI_ENOMEM, "out of memory for the copy of an inject");
	}
	request_name(engine, request);
	join(request, REQUEST_QUEUED, &peer->tx.requests[REQUESTS_QUEUED]);
	peer_review(peer);
	count_post(request);
	return 0;
}

void request_open_sent(struct peer *peer, const struct post *post)
{
	struct request *request = request_take(peer, post);

	fill(request, post);
	request->sent = post->length;
	request_name(peer->engine, request);
	join(request, REQUEST_SENT, &peer->tx.requests[REQUESTS_STARTED]);
	if (unlikely(peer->engine->ordered))
		peer_review(peer);
	count_post(request);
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

void request_release_mr(struct request *request)
{
	if (request->mr)
		request->mr->rdma->release(request->mr);
	request->mr = NULL;
}

void request_finish(struct request *request, int error)
{
	struct peer *peer = request->peer;
	struct engine *engine = peer->engine;

	if (unlikely(request->mr))
		request_release_mr(request);
	if (likely(!error))
		trace_event(COMPLETE, peer->subject, (uintptr_t)request, 0, request->length, 0);
	if (likely(!error && !engine->closing)) {
		struct completion completion = completion_of(request);

		report_success(engine->bindings.transmit_queue, counter_of(request), request->flags,
			       &completion);
	} else if (!engine->closing) {
		report_failure(request, request->cancelled ? FI_ECANCELED : error);
	}
	leave(request);
	retry_queue(peer);
	if (unlikely(1U << request->state & WAITING || engine->ordered))
		peer_review(peer);
	if (unlikely(request->copy))
		free(request->copy); /* NOLINT(*.Malloc): it misses that the list has shrunk */
	request_give_back(engine, request);
}

void request_withdraw(struct request *request)
{
	struct list *queue = &request->peer->tx.requests[REQUESTS_QUEUED];

	assert(request_is_unbegun(request));
	if (request->flags & FI_FENCE && request->node.next != queue)
		container_of(request->node.next, struct request, node)->flags |= FI_FENCE;
	request_finish(request, FI_ECANCELED);
}

void requests_fail(struct peer *peer, int error)
{
	for (int list = REQUEST_LISTS; list--;)
		for (struct request *request; (request = request_first(peer, list));)
			request_finish(request, error);
	peer->tx.throttle = THROTTLE_NONE;
}

static COLD int check_refusal(const struct request *request, int error)
{
	const char *name = flags_are_message(request->flags) ? "message" : "access";
	const struct fi_rma_iov *remote = request->remote_count ? request->remote : NULL;

	if (error > EHWPOISON)
		return -EPROTO;
	if (request->cancelled && error == FI_ECANCELED)
		return 0;
	if (remote)
		log_warn("%s refused an %s of %zu bytes at %#" PRIx64 " with key %#" PRIx64 ": %s",
			 peer_name(request->peer).text, name, request->length, remote->addr,
			 remote->key, fi_strerror(error == ENOKEY ? FI_ENOKEY : error));
	else
		log_warn("%s could not take a %s of %zu bytes: %s", peer_name(request->peer).text,
			 name, request->length, fi_strerror(error));
	return 0;
}

int request_on_ack(struct peer *peer, const struct wire_answer *frame, struct payload payload)
{
	struct request *request = request_find(peer, frame->id);
	int error = frame->head.number;

	if (!request || (error ? check_refusal(request, error)
			       : request->flags & FI_READ && request->moved != request->length))
		return -EPROTO;
	request_finish(request, error == ENOKEY ? FI_ENOKEY : error);
	return 0;
}

#ifndef NDEBUG
void requests_check(const struct peer *peer)
{
	static __thread size_t steps_to_skip;
	struct tally tally = {0};
	size_t total = 0;

	lock_assert_held(peer->engine->lock);
	assert(peer->tx.direct == peer_derive_direct(peer));
	if (steps_to_skip && steps_to_skip--)
		return;
	for (enum request_list list = 0; list < REQUEST_LISTS; list++) {
		uint64_t serial = 0;

		list_for_each (&peer->tx.requests[list], struct request, request, node) {
			assert(request->peer == peer && states[request->state].list == list);
			assert(list > REQUESTS_PARKED || request->serial > serial);
			assert(list != REQUESTS_CURRENT || !serial);
			assert(!request->transfers || 1U << request->state & RDMA);
			serial = request->serial;
			tally_count(&tally, request, 1);
			total++;
		}
	}
	assert(!memcmp(&tally, &peer->tx.tally, sizeof(tally)));
	assert(peer->tx.throttle == THROTTLE_PAUSE || !request_first(peer, REQUESTS_PARKED));
	steps_to_skip = total > CHECKED_ALWAYS ? total : 0;
}
#endif
