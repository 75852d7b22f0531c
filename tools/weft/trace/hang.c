/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Chooses what each process waits for, and follows the chains. */
#include "weft/trace/hang.h"

#include <stdlib.h>

#include "weft/output.h"

/* A process that has not polled for so long is busy, whatever it has posted. */
#define SILENCE (8 * TRACE_IDLE_LONG)
/* Of each process's operations, and of its messages: the comparison is of each with each. */
#define COMPARED_MAX 1000

static enum miss compare(const struct leftover *receive, const struct leftover *message)
{
	const struct tag *wanted = &receive->tag;
	const struct tag *sent = &message->tag;

	if (receive->kind != KIND_RECEIVE || receive->started || wanted->kind != sent->kind ||
	    (wanted->kind != TAG_USER && wanted->kind != TAG_RAW))
		return MISS_NONE;

	bool source = !receive->peer || receive->peer == message->peer;
	bool communicator = wanted->communicator == sent->communicator;
	bool tag = wanted->any || wanted->value == sent->value;

	if (source + communicator + tag != 2)
		return MISS_NONE;
	return !tag ? MISS_TAG : !communicator ? MISS_COMMUNICATOR : MISS_SOURCE;
}

/* Among equals the latest is chosen: old receives are often posted far ahead of their use. */
static int interest(const struct leftover *operation, enum miss miss)
{
	return 4 * (int)miss + 2 * !!operation->peer + (operation->kind == KIND_RECEIVE);
}

static void consider(struct node *node, const struct leftover *operation)
{
	const struct leftover *near_miss = NULL;
	enum miss miss = MISS_NONE;

	for (size_t i = 0; node->compared < COMPARED_MAX && i < node->messages.count; i++) {
		if (compare(operation, node->messages.items[i]) > miss) {
			near_miss = node->messages.items[i];
			miss = compare(operation, near_miss);
		}
	}
	node->compared++;
	if (node->operation && interest(operation, miss) < interest(node->operation, node->miss))
		return;
	node->operation = operation;
	node->near_miss = near_miss;
	node->miss = miss;
}

static struct node *node_of(const struct hang *hang, const struct endpoint *endpoint)
{
	return endpoint ? &hang->nodes[endpoint->process->index] : NULL;
}

/* Older traces do not say, and then any wait counts. */
static bool has_waited_long(const struct waiter *waiter)
{
	return !process_records_idle(waiter->process) || waiter->waiting_at > waiter->active_at;
}

static void find_operations(struct hang *hang)
{
	const struct summary *summary = hang->summary;

	vector_for_each (&summary->leftovers.unmatched, struct leftover, message)
		if (node_of(hang, message->endpoint)->messages.count < COMPARED_MAX)
			vector_add(&node_of(hang, message->endpoint)->messages, message);
	vector_for_each (&summary->leftovers.unfinished, struct leftover, operation) {
		struct node *node = node_of(hang, operation->endpoint);

		if (!operation->endpoint->closed &&
		    (has_waited_long(node->waiter) ||
		     summary->trace->duration - node->waiter->active_at < SILENCE))
			consider(node, operation);
	}
	vector_for_each (&summary->trace->endpoints, struct endpoint, endpoint)
		node_of(hang, endpoint)->finished |= endpoint->closed;
	for (struct node *node = hang->nodes; node < hang->nodes + hang->count; node++)
		if (node->operation && node->operation->peer)
			node->next = node_of(hang, node->operation->peer->remote);
}

static uint64_t collective_key(const struct node *node)
{
	return hash_mix((uintptr_t)node->operation->tag.collective) ^
	       node->operation->tag.communicator;
}

/* Where two collectives wait for each other, the one with fewer members is taken as wrong. */
static void find_absentees(struct hang *hang)
{
	struct node *limit = hang->nodes + hang->count;
	struct hash firsts = {0};

	for (struct node *node = hang->nodes; node < limit; node++) {
		if (!in_collective(node))
			continue;
		if (!hash_find(&firsts, collective_key(node)))
			hash_put(&firsts, collective_key(node), node);
		((struct node *)hash_find(&firsts, collective_key(node)))->members++;
	}
	for (struct node *node = hang->nodes; node < limit; node++)
		if (in_collective(node))
			node->members =
				((struct node *)hash_find(&firsts, collective_key(node)))->members;
	for (struct node *node = hang->nodes; node < limit; node++)
		if (node->next && node->members > node->next->members)
			node->next->missed_by = node;
	hash_clear(&firsts);
}

static void follow(struct node *start)
{
	struct node *at = start;

	for (; !at->visitor; at = at->next) {
		at->visitor = start;
		if (!at->next)
			break;
	}

	struct node *end = at->end ? at->end : at;

	for (at = start; at && !at->end; at = at->next) {
		at->end = end;
		end->waiting += !!at->operation;
		end->lasting |= at->operation && has_waited_long(at->waiter);
	}
}

void hang_open(struct hang *hang, struct summary *summary)
{
	size_t count = summary->trace->processes.count;

	*hang = (struct hang){summary, allocate(count, sizeof(struct node)), count};
	for (size_t i = 0; i < count; i++)
		hang->nodes[i].waiter = &summary->waits.waiters[i];
	find_operations(hang);
	find_absentees(hang);
	for (size_t i = 0; i < count; i++)
		follow(&hang->nodes[i]);
}

void hang_close(struct hang *hang)
{
	for (size_t i = 0; i < hang->count; i++)
		free(hang->nodes[i].messages.items);
	free(hang->nodes);
}
