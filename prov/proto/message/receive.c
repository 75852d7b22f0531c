/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Matches receives, slices multi-receive buffers, and reports both. */
#include "proto/message/receive.h"

#include "base/log.h"
#include "proto/state/report.h"

void receive_widen(struct receive *receive)
{
	if (receive->room < 0)
		return;
	receive->iov[0].iov_len = receive->capacity = receive->room;
	receive->iov_count = 1;
	receive->counter = NULL;
	receive->whole = NULL;
	receive->by_context.node.next = NULL;
	receive->room = -1;
}

bool receive_fits(const struct receive *receive, size_t length)
{
	return !(receive->flags & FI_MULTI_RECV) || !receive->used ||
	       length <= receive->capacity - receive->used;
}

static void dequeue(struct inbox *inbox, struct receive *receive)
{
	if (unlikely(receive->by_context.node.next))
		context_index_detach(&inbox->contexts, &receive->by_context);
	posted_queue_remove(&inbox->posted[!!(receive->flags & FI_TAGGED)], &receive->match);
	add_unshared(&inbox->statistics->receives_posted, -1);
}

static struct receive *slice(struct engine *engine, struct receive *whole, size_t length)
{
	struct receive *part = pool_get(&engine->inbox->receives);

	length = min_size(length, whole->capacity - whole->used);
	*part = (struct receive){.room = -1,
				 .flags = whole->flags & ~FI_MULTI_RECV,
				 .context = whole->context,
				 .iov = {{(char *)whole->iov[0].iov_base + whole->used, length}},
				 .iov_count = 1,
				 .capacity = length,
				 .counter = whole->counter,
				 .whole = whole};
	whole->used += length;
	whole->slices++;
	if (whole->capacity - whole->used < max_size(engine->bindings.min_multi_receive, 1))
		receive_retire(engine->inbox, engine, whole);
	return part;
}

struct receive *receive_match(struct peer *peer, struct receive *receive,
			      const struct envelope *envelope)
{
	trace_event(MATCH, peer->subject, (uintptr_t)receive, envelope->tag, envelope->length,
		    envelope->ordinal);
	receive_widen(receive);
	if (receive->flags & FI_MULTI_RECV)
		return slice(peer->engine, receive, envelope->length);
	dequeue(peer->engine->inbox, receive);
	return receive;
}

static struct counter *counter_of(const struct engine *engine, const struct receive *receive)
{
	return receive->counter ? receive->counter : engine->bindings.counters[COUNT_RECEIVE];
}

/* Reports a receive that is off the queue, with no message. */
static void release(struct inbox *inbox, struct engine *engine, struct receive *receive,
		    bool cancelled)
{
	struct completion completion = {.context = receive->context,
					.flags = receive->flags & FI_MULTI_RECV,
					.source = FI_ADDR_NOTAVAIL};

	if (cancelled)
		trace_event(ERROR, receive_subject(engine), (uintptr_t)receive, 0, 0, FI_ECANCELED);
	if (engine && cancelled) {
		completion.flags |= FI_RECV | (receive->flags & (FI_MSG | FI_TAGGED));
		completion.tag = receive->match.tag;
		report_error(engine->bindings.receive_queue, counter_of(engine, receive),
			     &completion, FI_ECANCELED, 0);
	} else if (engine) {
		trace_event(COMPLETE, engine->subject, (uintptr_t)receive, 0, receive->used, 0);
		report_success(engine->bindings.receive_queue, NULL, FI_COMPLETION, &completion);
	}
	pool_put(&inbox->receives, receive);
}

void receive_retire(struct inbox *inbox, struct engine *engine, struct receive *receive)
{
	dequeue(inbox, receive);
	receive->retired = true;
	if (!receive->slices)
		release(inbox, engine, receive, receive->cancelled);
}

void receive_cancel(struct inbox *inbox, struct receive *receive)
{
	receive_widen(receive);
	if (receive->flags & FI_MULTI_RECV) {
		receive->cancelled = true;
		receive_retire(inbox, inbox_home(inbox), receive);
	} else {
		dequeue(inbox, receive);
		release(inbox, inbox_home(inbox), receive, true);
	}
}

void receives_cancel_all(struct inbox *inbox)
{
	for (size_t tagged = 0; tagged < 2; tagged++)
		list_for_each_safe (&inbox->posted[tagged].entries, struct receive, receive,
				    match.node)
			receive_cancel(inbox, receive);
}

bool receives_use_counter(struct inbox *inbox, const struct counter *counter)
{
	for (size_t tagged = 0; tagged < 2; tagged++)
		list_for_each (&inbox->posted[tagged].entries, struct receive, receive, match.node)
			if (receive->room < 0 && receive->counter == counter)
				return true;
	return false;
}

static void report(struct peer *peer, const struct receive *receive, struct completion *completion,
		   int error, size_t overflow)
{
	/* A shared inbox's receive outlives the engine that its message came through. */
	struct engine *engine =
		peer->engine->closing ? inbox_home(peer->engine->inbox) : peer->engine;
	const struct bindings *bindings = &engine->bindings;
	struct counter *counter = counter_of(engine, receive);
	uint64_t source_errors = FI_SOURCE | FI_SOURCE_ERR;

	if (bindings->capabilities & FI_SOURCE)
		completion->source = peer_fi_addr(peer);
	if (unlikely(error)) {
		add_unshared(&peer->statistics->errors, 1);
		report_error(bindings->receive_queue, counter, completion, error, overflow);
	} else if (unlikely((bindings->capabilities & source_errors) == source_errors) &&
		   completion->source == FI_ADDR_NOTAVAIL && bindings->receive_queue) {
		report_success(NULL, counter, 0, completion);
		completion_queue_write_error(bindings->receive_queue, completion, FI_EADDRNOTAVAIL,
					     0, &peer->address);
	} else {
		/* The application must learn of a buffer's release, whatever it has selected. */
		report_success(bindings->receive_queue, counter,
			       completion->flags & FI_MULTI_RECV ? FI_COMPLETION : receive->flags,
			       completion);
	}
}

void receive_finish(struct peer *peer, struct receive *receive, const struct envelope *envelope,
		    int error)
{
	struct engine *engine = peer->engine;
	struct receive *whole = receive->whole;
	bool last = whole && !--whole->slices && whole->retired;
	size_t length = receive->flags & FI_DISCARD ? envelope->length
						    : min_size(envelope->length, receive->capacity);
	struct completion completion = {.context = receive->context,
					.flags = received_flags(envelope->flags),
					.length = error ? 0 : length,
					.buffer = receive->iov[0].iov_base,
					.data = envelope->data,
					.tag = envelope->tag,
					.source = FI_ADDR_NOTAVAIL};
	size_t overflow = error ? 0 : envelope->length - length;

	if (unlikely(overflow)) {
		log_info("a message of %" PRIu64 " bytes from %s was cut to its receive's %zu",
			 envelope->length, peer_name(peer).text, length);
		error = FI_ETRUNC;
	}
	if (last && !whole->cancelled)
		completion.flags |= FI_MULTI_RECV;

	bool ends = !whole || completion.flags & FI_MULTI_RECV;

	if (ends && error)
		trace_event(ERROR, peer->subject, receive_id(receive), 0, 0, error);
	else if (ends)
		trace_event(COMPLETE, peer->subject, receive_id(receive), 0,
			    whole ? whole->used : length, 0);
	report(peer, receive, &completion, error, overflow);
	pool_put(&engine->inbox->receives, receive);
	if (last && whole->cancelled)
		release(engine->inbox, engine, whole, true);
	else if (last)
		pool_put(&engine->inbox->receives, whole);
}
