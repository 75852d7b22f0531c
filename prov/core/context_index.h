/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * Finds an operation by the application's context, for fi_cancel(). An entry is hashed only when a
 * search first needs that, so a program that never cancels pays for one list, and one that does
 * pays a constant for each operation.
 */
#pragma once

#include "base/hash.h"
#include "base/list.h"

struct context_entry {
	struct list
		node; /* among the fresh ones or, in a ring without a head, those of its context */
	const void *context;
};

struct context_index {
	struct list fresh;
	struct hash oldest; /* by context */
};

/* Closing leaves the entries to the caller. */
void context_index_open(struct context_index *index);
void context_index_close(struct context_index *index);
/* The oldest entry with that context, or NULL. Never fails for memory. */
struct context_entry *context_index_find(struct context_index *index, const void *context);
void context_index_unhash(struct context_index *index, struct context_entry *entry);

static inline void context_index_add(struct context_index *index, struct context_entry *entry,
				     const void *context)
{
	entry->context = context;
	list_append(&index->fresh, &entry->node);
}

static inline void context_index_remove(struct context_index *index, struct context_entry *entry)
{
	if (unlikely(index->oldest.count))
		context_index_unhash(index, entry);
	list_remove(&entry->node);
}

/* The entry may then be removed again. */
static inline void context_index_detach(struct context_index *index, struct context_entry *entry)
{
	context_index_remove(index, entry);
	list_init(&entry->node);
}
