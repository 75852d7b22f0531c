/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Collects the operations and messages that the replay still holds. */
#include "weft/trace/leftovers.h"

#include <stdlib.h>
#include <string.h>

#include "weft/output.h"
#include "weft/units.h"

/* So many equal receives from anyone are a supply of buffers. */
#define SUPPLY_LEAST 4

static void keep(struct vector *leftovers, struct leftover leftover)
{
	vector_add(leftovers, memcpy(allocate(1, sizeof(leftover)), &leftover, sizeof(leftover)));
}

static int compare_leftovers(const void *left, const void *right)
{
	const struct leftover *a = *(struct leftover *const *)left;
	const struct leftover *b = *(struct leftover *const *)right;
	int order = COMPARE(!!a->endpoint->closed, !!b->endpoint->closed);

	if (!order)
		order = COMPARE(a->endpoint->process->index, b->endpoint->process->index);
	return order ? order : COMPARE(a->since, b->since);
}

static bool is_open_to_anyone(const struct operation *operation)
{
	return operation->kind == KIND_RECEIVE && !operation->peer;
}

static uint64_t supply_key(const struct operation *operation)
{
	return hash_mix(operation->tag) ^ operation->size;
}

/* "supplies" counts the endpoint's receives from anyone. */
static bool is_standing(const struct leftover *leftover, const struct operation *operation,
			const struct hash *supplies)
{
	if (!is_open_to_anyone(operation) || leftover->tag.kind == TAG_USER)
		return false;
	if (leftover->endpoint->process->header.library)
		return leftover->tag.kind != TAG_COLLECTIVE;
	return leftover->endpoint->closed ||
	       (uintptr_t)hash_find(supplies, supply_key(operation)) >= SUPPLY_LEAST;
}

static void keep_operations(struct leftovers *leftovers, const struct endpoint *endpoint)
{
	struct hash supplies = {0};

	hash_for_each (&endpoint->operations, slot) {
		uint64_t key = supply_key(slot->value);

		if (is_open_to_anyone(slot->value))
			hash_put(&supplies, key,
				 (void *)((uintptr_t)hash_find(&supplies, key) + 1));
	}
	hash_for_each (&endpoint->operations, slot) {
		const struct operation *operation = slot->value;
		struct leftover leftover = {.endpoint = endpoint,
					    .peer = operation->peer,
					    .kind = operation->kind,
					    .size = operation->size,
					    .since = operation->posted.time,
					    .started = operation->started};

		if (operation->kind <= KIND_RECEIVE && operation->tagged)
			leftover.tag = tag_decode(endpoint->process->header.library, operation->tag,
						  operation->any_tag);
		keep(is_standing(&leftover, operation, &supplies) ? &leftovers->standing
								  : &leftovers->unfinished,
		     leftover);
	}
	hash_clear(&supplies);
}

static void keep_messages(struct leftovers *leftovers, const struct peer *peer,
			  const struct message *message)
{
	for (; message; message = message->older)
		keep(&leftovers->unmatched,
		     (struct leftover){.endpoint = peer->endpoint,
				       .peer = peer,
				       .kind = KIND_COUNT,
				       .tag = tag_decode(peer->endpoint->process->header.library,
							 message->tag, false),
				       .size = message->size,
				       .since = message->arrived});
}

void leftovers_find(struct leftovers *leftovers, const struct trace *trace)
{
	vector_for_each (&trace->endpoints, struct endpoint, endpoint)
		keep_operations(leftovers, endpoint);
	vector_for_each (&trace->peers, struct peer, peer)
		hash_for_each (&peer->arrived, slot)
			keep_messages(leftovers, peer, slot->value);
	vector_sort(&leftovers->unfinished, compare_leftovers);
	vector_sort(&leftovers->standing, compare_leftovers);
	vector_sort(&leftovers->unmatched, compare_leftovers);
}

void leftovers_free(struct leftovers *leftovers)
{
	vector_free(&leftovers->unfinished);
	vector_free(&leftovers->standing);
	vector_free(&leftovers->unmatched);
}

const char *leftover_kind(const struct leftover *leftover)
{
	return leftover->kind == KIND_COUNT ? "message" : kind_names[leftover->kind];
}

char *leftover_text(const struct leftover *leftover)
{
	bool outward = leftover->kind == KIND_SEND || leftover->kind == KIND_WRITE ||
		       leftover->kind == KIND_ATOMIC;

	return format_text("%s %s %s%s%s, %s", leftover_kind(leftover), outward ? "to" : "from",
			   leftover->peer ? peer_label(leftover->peer) : "anyone",
			   leftover->tag.kind ? ", " : "",
			   leftover->tag.kind ? tag_text(&leftover->tag).text : "",
			   size_text((double)leftover->size).text);
}
