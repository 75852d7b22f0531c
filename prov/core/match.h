/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * Posted receives and unexpected messages, each in order of arrival.
 *
 * Most searches end among the first few entries, and then nothing else is kept. A longer one
 * builds a hash index, and each later one extends it to the entries that have come since. An index
 * serves a shape: a set of ignored tag bits, with or without a source. It serves any narrower
 * shape too, with longer buckets, so the last of a queue's shapes widens to take in all further
 * ones.
 */
#pragma once

#include "base/list.h"
#include "base/pool.h"

#define MATCH_ANY_SOURCE 0
#define MATCH_SHAPES 8

struct match_shape {
	uint64_t ignore;
	bool any_source;
};

struct match_index {
	struct list *buckets; /* each in the queue's order */
	size_t bucket_count;
	size_t count;
	struct list *last; /* the last entry that is indexed, or the queue's head */
};

struct posted {
	struct list node;
	uint64_t tag;
	uint64_t ignore;
	uint64_t source;
	uint64_t rank; /* its place in the order, once it is indexed; 0 before */
	struct list link;
};

struct posted_queue {
	struct list entries;
	struct match_index index;
	uint64_t last_rank;
	size_t shape_count;
	struct match_shape shapes[MATCH_SHAPES];
};

struct unexpected {
	struct list node;
	uint64_t tag;
	uint64_t source;
	struct unexpected_link *links; /* one for each index that holds it, in their order */
	unsigned int indexed;	       /* a bit for each of those */
};

struct unexpected_indices {
	struct pool links;
	bool flooded; /* they are given back once the queue is empty */
	struct match_shape shapes[MATCH_SHAPES];
	struct match_index of[MATCH_SHAPES];
};

struct unexpected_queue {
	struct list entries;
	struct unexpected_indices *indices; /* NULL until the first long search */
};

/* Closing frees the indices, and leaves the entries to the caller. No search fails for memory. */
void posted_queue_open(struct posted_queue *queue);
void posted_queue_close(struct posted_queue *queue);
/* The oldest receive that takes this message, or NULL. */
struct posted *posted_queue_search(struct posted_queue *queue, uint64_t source, uint64_t tag);
void posted_queue_unindex(struct posted_queue *queue, struct posted *entry);

void unexpected_queue_open(struct unexpected_queue *queue);
void unexpected_queue_close(struct unexpected_queue *queue);
void unexpected_queue_add(struct unexpected_queue *queue, struct unexpected *entry);
/* The oldest message that this receive takes, or NULL. */
struct unexpected *unexpected_queue_search(struct unexpected_queue *queue, uint64_t source,
					   uint64_t tag, uint64_t ignore);
void unexpected_queue_remove(struct unexpected_queue *queue, struct unexpected *entry);

ALWAYS_INLINE bool posted_takes(const struct posted *entry, uint64_t source, uint64_t tag)
{
	return !((entry->tag ^ tag) & ~entry->ignore) &&
	       (entry->source == MATCH_ANY_SOURCE || entry->source == source);
}

ALWAYS_INLINE void posted_queue_add(struct posted_queue *queue, struct posted *entry)
{
	entry->rank = 0;
	list_append(&queue->entries, &entry->node);
}

ALWAYS_INLINE struct posted *posted_queue_find(struct posted_queue *queue, uint64_t source,
					       uint64_t tag)
{
	struct posted *first = list_first(&queue->entries, struct posted, node);

	if (unlikely(list_empty(&queue->entries)))
		return NULL;
	return likely(posted_takes(first, source, tag)) ? first
							: posted_queue_search(queue, source, tag);
}

ALWAYS_INLINE void posted_queue_remove(struct posted_queue *queue, struct posted *entry)
{
	if (unlikely(entry->rank))
		posted_queue_unindex(queue, entry);
	list_remove(&entry->node);
}
