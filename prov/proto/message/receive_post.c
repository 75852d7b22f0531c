/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* The application's receives, peeks, claims and cancellations. */
#include "proto/message/receive_post.h"

#include "base/log.h"
#include "core/address_vector.h"
#include "proto/message/unexpected.h"

#include "proto/state/report.h"

static int resolve_source(struct inbox *inbox, fi_addr_t fi_addr, uint64_t *source)
{
	struct address address;
	unsigned int context;
	size_t index;

	*source = MATCH_ANY_SOURCE;
	if (fi_addr == FI_ADDR_UNSPEC || !inbox->directed)
		return 0;
	*source = (uintptr_t)routes_find(&inbox->sources, fi_addr);
	if (likely(*source))
		return 0;
	if (!inbox_home(inbox))
		return log_error(-FI_EOPBADSTATE,
				 "a shared context can receive from a given source "
				 "only once an endpoint is bound to it");
	if (!address_vector_lookup(inbox_home(inbox)->bindings.addresses, fi_addr, &index, &context,
				   &address))
		return log_error(-FI_EINVAL, "source %#" PRIx64 " is not in the address vector",
				 fi_addr);
	*source = source_of(&address);
	routes_add(&inbox->sources, fi_addr, (void *)(uintptr_t)*source);
	return 0;
}

/* A directed receive names its peer, so that a trace shows who waits for whom. */
void receive_trace_post(struct inbox *inbox, const struct receive *receive, fi_addr_t address)
{
	struct engine *home = inbox_home(inbox);
	struct peer *peer = NULL;

	if (home && receive->match.source != MATCH_ANY_SOURCE)
		peer_resolve(home, address, &peer);
	trace_record_receive(peer ? peer->subject : receive_subject(home), (uintptr_t)receive,
			     receive->match.tag, receive->match.ignore,
			     receive->room < 0 ? receive->capacity : (size_t)receive->room,
			     receive->flags & FI_TAGGED);
}

/* Puts a receive in the queue. The pool has been reserved. */
static struct receive *open_receive(struct inbox *inbox, const struct post *post, uint64_t source)
{
	struct receive *receive = pool_get(&inbox->receives);
	size_t count = post->flags & FI_DISCARD ? 0 : post->iov_count;

	receive->match.tag = post->tag;
	receive->match.ignore = post->flags & FI_TAGGED ? post->ignore : UINT64_MAX;
	receive->match.source = source;
	receive->flags = post->flags;
	receive->context = post->context;
	receive->iov[0] = (struct iovec){0};
	for (size_t i = 0; i < count; i++)
		receive->iov[i] = post->iov[i];
	receive->iov_count = count;
	receive->capacity = iov_length(receive->iov, count);
	receive->counter = post->counter;
	receive->whole = NULL;
	receive->by_context.node.next = NULL;
	receive->used = receive->slices = 0;
	receive->retired = receive->cancelled = false;
	receive->room = count <= 1 && !post->counter && !(post->flags & RECEIVE_SPECIAL)
				? (ssize_t)receive->capacity
				: -1;
	if (tracing())
		receive_trace_post(inbox, receive, post->address);
	receive_enqueue(inbox, receive, post->flags);
	return receive;
}

static struct message *search(struct inbox *inbox, const struct post *post, uint64_t source)
{
	bool tagged = post->flags & FI_TAGGED;
	struct unexpected *found = unexpected_queue_search(
		&inbox->unexpected[tagged], source, post->tag, tagged ? post->ignore : UINT64_MAX);

	return found ? container_of(found, struct message, match) : NULL;
}

static void report_peek(struct inbox *inbox, const struct post *post, struct message *message)
{
	struct engine *engine = message ? message->peer->engine : inbox_home(inbox);
	struct completion completion = {.context = post->context,
					.flags = FI_RECV | (post->flags & (FI_MSG | FI_TAGGED)),
					.tag = post->tag,
					.source = FI_ADDR_NOTAVAIL};

	if (!message) {
		if (engine)
			report_error(engine->bindings.receive_queue, NULL, &completion, FI_ENOMSG,
				     0);
		return;
	}
	completion.flags = received_flags(message->envelope.flags);
	completion.length = message->envelope.length;
	completion.data = message->envelope.data;
	completion.tag = message->envelope.tag;
	if (engine->bindings.capabilities & FI_SOURCE)
		completion.source = peer_fi_addr(message->peer);
	report_success(engine->bindings.receive_queue, NULL, FI_COMPLETION, &completion);
}

static int peek(struct inbox *inbox, const struct post *post, uint64_t source)
{
	struct message *message = search(inbox, post, source);

	if (message && post->flags & FI_DISCARD) {
		unexpected_unqueue(message);
		unexpected_deliver(message, open_receive(inbox, post, source));
		return 0;
	}
	if (message && post->flags & FI_CLAIM) {
		if (hash_find(&inbox->claimed, (uintptr_t)post->context))
			return log_error(-FI_EINVAL, "context %p has already claimed a message",
					 post->context);
		if (!hash_set(&inbox->claimed, (uintptr_t)post->context, message))
			return log_error(-FI_ENOMEM, "out of memory for a claim");
		unexpected_unqueue(message);
	}
	report_peek(inbox, post, message);
	return 0;
}

static int receive_claimed(struct inbox *inbox, const struct post *post)
{
	struct message *message = hash_remove(&inbox->claimed, (uintptr_t)post->context);
	struct post claim = *post;

	if (!message)
		return log_error(-FI_EINVAL, "no peek with context %p has claimed a message",
				 post->context);
	claim.flags &= ~FI_MULTI_RECV;
	unexpected_deliver(message, open_receive(inbox, &claim, MATCH_ANY_SOURCE));
	return 0;
}

static void fill_buffer(struct inbox *inbox, const struct post *post, struct receive *receive)
{
	uint64_t source = receive->match.source;

	for (struct message *message; (message = search(inbox, post, source));) {
		/* Later messages must not overtake this one, so without memory the buffer ends. */
		if (!receive_fits(receive, message->envelope.length) ||
		    !unexpected_reserve(inbox)) {
			receive_retire(inbox, message->peer->engine, receive);
			return;
		}
		unexpected_unqueue(message);
		if (!unexpected_deliver(message, receive))
			return;
	}
}

static int post_receive(struct inbox *inbox, const struct post *post)
{
	uint64_t source;

	if (unlikely(!unexpected_reserve(inbox)))
		return log_error(-FI_ENOMEM, "out of memory for a receive");
	if (unlikely((post->flags & (FI_PEEK | FI_CLAIM)) == FI_CLAIM))
		return receive_claimed(inbox, post);

	int error = resolve_source(inbox, post->address, &source);

	if (unlikely(error || post->flags & FI_PEEK))
		return error ? error : peek(inbox, post, source);

	struct receive *receive = open_receive(inbox, post, source);

	if (post->flags & FI_MULTI_RECV) {
		fill_buffer(inbox, post, receive);
		return 0;
	}

	struct message *message = search(inbox, post, source);

	if (message) {
		unexpected_unqueue(message);
		unexpected_deliver(message, receive);
	}
	return 0;
}

ssize_t inbox_receive(struct inbox *inbox, const struct post *post)
{
	lock_acquire(inbox->lock);

	int error = post_receive(inbox, post);

	lock_release(inbox->lock);
	return error;
}

ssize_t inbox_receive_buffer_slowly(struct inbox *inbox, void *buffer, size_t length,
				    fi_addr_t address, uint64_t tag, uint64_t ignore,
				    uint64_t flags, void *context)
{
	return inbox_receive(inbox, &(struct post){.flags = flags,
						   .context = context,
						   .address = address,
						   .iov = &(struct iovec){buffer, length},
						   .iov_count = 1,
						   .tag = tag,
						   .ignore = ignore});
}

static bool is_indexed(const struct receive *receive)
{
	return receive->room < 0 && receive->by_context.node.next;
}

/* Posting leaves this to the next cancellation. Widening makes an arrival look at the index. */
static void index_latest(struct inbox *inbox, struct list *queue)
{
	struct list *node = queue;

	while (node->previous != queue &&
	       !is_indexed(container_of(node->previous, struct receive, match.node)))
		node = node->previous;
	for (; node != queue; node = node->next) {
		struct receive *receive = container_of(node, struct receive, match.node);

		receive_widen(receive);
		context_index_add(&inbox->contexts, &receive->by_context, receive->context);
	}
}

int inbox_cancel(struct inbox *inbox, void *context)
{
	lock_acquire(inbox->lock);
	for (size_t tagged = 0; tagged < 2; tagged++)
		index_latest(inbox, &inbox->posted[tagged].entries);

	struct context_entry *entry = context_index_find(&inbox->contexts, context);

	if (entry)
		receive_cancel(inbox, container_of(entry, struct receive, by_context));
	lock_release(inbox->lock);
	return entry ? 0 : -FI_ENOENT;
}
