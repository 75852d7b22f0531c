/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Hashes the entries that have come since the last search. */
#include "core/context_index.h"

void context_index_open(struct context_index *index)
{
	*index = (struct context_index){.fresh = LIST_INITIALIZER(index->fresh)};
}

void context_index_close(struct context_index *index)
{
	hash_clear(&index->oldest);
}

static void hash_fresh(struct context_index *index)
{
	list_for_each_safe (&index->fresh, struct context_entry, entry, node) {
		struct context_entry *oldest = hash_find(&index->oldest, (uintptr_t)entry->context);

		if (!oldest && !hash_set(&index->oldest, (uintptr_t)entry->context, entry))
			return;
		list_detach(&entry->node);
		if (oldest)
			list_append(&oldest->node, &entry->node);
	}
}

struct context_entry *context_index_find(struct context_index *index, const void *context)
{
	hash_fresh(index);

	struct context_entry *oldest = hash_find(&index->oldest, (uintptr_t)context);

	if (oldest)
		return oldest;
	list_for_each (&index->fresh, struct context_entry, entry, node)
		if (entry->context == context)
			return entry;
	return NULL;
}

void context_index_unhash(struct context_index *index, struct context_entry *entry)
{
	uint64_t key = (uintptr_t)entry->context;

	if (hash_find(&index->oldest, key) != entry)
		return;
	if (list_empty(&entry->node))
		hash_remove(&index->oldest, key);
	else
		hash_set(&index->oldest, key, list_first(&entry->node, struct context_entry, node));
}
