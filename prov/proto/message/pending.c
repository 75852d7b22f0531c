/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Copies the ends of the match queues, and the latest sends, into the statistics, at a constant
 * cost. */
#include "proto/message/pending.h"

#include "proto/state/request.h"

#define ENGINES_MAX 4
#define RECEIVES_MAX 3
/* Multi-receive buffers, which are always posted, and one-sided requests are passed over. */
#define ENTRIES_READ 12

struct snapshot {
	struct pending entries[PENDING_MAX];
	size_t count;
};

/* The latest: old receives are often posted far ahead of their use. */
static void add_receives(struct snapshot *snapshot, const struct list *queue, uint8_t flags)
{
	const struct list *node = queue->previous;

	for (int left = ENTRIES_READ; left && node != queue && snapshot->count < RECEIVES_MAX;
	     left--, node = node->previous) {
		const struct receive *receive = container_of(node, struct receive, match.node);

		if (!(receive->flags & FI_MULTI_RECV))
			snapshot->entries[snapshot->count++] = (struct pending){
				receive->match.source, receive->match.tag,
				receive->room < 0 ? receive->capacity : (size_t)receive->room,
				flags | (receive->match.ignore & 1 ? PENDING_ANY_TAG : 0)};
	}
}

/* The latest, with room left for a message. Those that fi_cancel() has hashed are not found. */
static void add_sends(struct snapshot *snapshot, const struct list *requests)
{
	const struct list *node = requests->previous;

	for (int left = ENTRIES_READ; left && node != requests && snapshot->count < PENDING_MAX - 1;
	     left--, node = node->previous) {
		const struct request *request = container_of(node, struct request, by_context.node);

		if (flags_are_message(request->flags))
			snapshot->entries[snapshot->count++] = (struct pending){
				request->peer->source, request->tag, request->length,
				PENDING_SEND | (request->flags & FI_TAGGED ? PENDING_TAGGED : 0)};
	}
}

static void add_messages(struct snapshot *snapshot, struct list *queue, uint8_t flags)
{
	list_for_each (queue, struct message, message, match.node) {
		if (snapshot->count == PENDING_MAX)
			break;
		snapshot->entries[snapshot->count++] =
			(struct pending){message->match.source, message->envelope.tag,
					 message->envelope.length, flags};
	}
}

void pending_publish(struct worker *worker)
{
	int left = ENGINES_MAX;

	list_for_each (&worker->engines, struct engine, engine, worker_node) {
		struct inbox *inbox = engine->inbox;
		struct snapshot snapshot;

		if (!left--)
			break;
		if (inbox->statistics != engine->statistics)
			continue;
		snapshot.count = 0;
		add_receives(&snapshot, &inbox->posted[true].entries,
			     PENDING_RECEIVE | PENDING_TAGGED);
		add_receives(&snapshot, &inbox->posted[false].entries, PENDING_RECEIVE);
		add_sends(&snapshot, &engine->contexts.fresh);
		add_messages(&snapshot, &inbox->unexpected[true].entries,
			     PENDING_MESSAGE | PENDING_TAGGED);
		add_messages(&snapshot, &inbox->unexpected[false].entries, PENDING_MESSAGE);
		statistics_set_pending(engine->statistics, snapshot.entries, snapshot.count);
	}
}
