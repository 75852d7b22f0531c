/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Searches the match queues, and keeps their indices. */
#include "core/match.h"

#include <stdlib.h>

#include "base/hash.h"

#define SHORT_SEARCH 8
#define ENTRIES_PER_BUCKET 4
#define FIRST_BUCKETS 16

static void index_open(struct match_index *index, struct list *entries)
{
	*index = (struct match_index){.last = entries};
}

/* Makes it an empty index with room for all the entries. If memory has run out, it is unchanged. */
static bool index_resize(struct match_index *index, struct list *entries)
{
	size_t count = 0;
	size_t bucket_count = FIRST_BUCKETS;

	for (struct list *node = entries->next; node != entries; node = node->next)
		if (2 * ++count > bucket_count * ENTRIES_PER_BUCKET)
			bucket_count *= 2;

	struct list *buckets = calloc(bucket_count, sizeof(*buckets));

	if (!buckets)
		return false;
	for (size_t i = 0; i < bucket_count; i++)
		list_init(&buckets[i]);
	free(index->buckets);
	*index = (struct match_index){buckets, bucket_count, 0, entries};
	return true;
}

/* The next entry to be indexed, or NULL. After growing, that is the first one again. */
static struct list *index_advance(struct match_index *index, struct list *entries)
{
	if (index->last->next == entries)
		return NULL;
	if (index->count == index->bucket_count * ENTRIES_PER_BUCKET &&
	    !index_resize(index, entries) && !index->buckets)
		return NULL;
	index->count++;
	return index->last = index->last->next;
}

static void index_remove(struct match_index *index, struct list *node, struct list *link)
{
	list_remove(link);
	index->count--;
	if (index->last == node)
		index->last = node->previous;
}

static struct list *index_bucket(const struct match_index *index, struct match_shape shape,
				 uint64_t source, uint64_t tag)
{
	uint64_t hash = hash_mix(hash_mix(tag | shape.ignore) + (shape.any_source ? 0 : source));

	return &index->buckets[hash & (index->bucket_count - 1)];
}

static bool shape_equal(struct match_shape a, struct match_shape b)
{
	return a.ignore == b.ignore && a.any_source == b.any_source;
}

void posted_queue_open(struct posted_queue *queue)
{
	*queue = (struct posted_queue){.entries = LIST_INITIALIZER(queue->entries),
				       .misfits = LIST_INITIALIZER(queue->misfits)};
	index_open(&queue->index, &queue->entries);
}

void posted_queue_close(struct posted_queue *queue)
{
	free(queue->index.buckets);
}

static void index_posted(struct posted_queue *queue, struct posted *entry)
{
	struct match_shape shape = {entry->ignore, entry->source == MATCH_ANY_SOURCE};
	size_t known = 0;

	if (queue->index.count == 1) {
		queue->shape_count = 0;
		list_init(&queue->misfits);
	}
	while (known < queue->shape_count && !shape_equal(queue->shapes[known], shape))
		known++;
	if (known == queue->shape_count && known < POSTED_SHAPES)
		queue->shapes[queue->shape_count++] = shape;
	entry->rank = ++queue->last_rank;
	list_append(known < POSTED_SHAPES
			    ? index_bucket(&queue->index, shape, entry->source, entry->tag)
			    : &queue->misfits,
		    &entry->link);
}

void posted_queue_unindex(struct posted_queue *queue, struct posted *entry)
{
	index_remove(&queue->index, &entry->node, &entry->link);
}

static struct posted *older_match(struct list *bucket, struct posted *best, uint64_t source,
				  uint64_t tag)
{
	list_for_each (bucket, struct posted, entry, link) {
		if (best && entry->rank >= best->rank)
			break;
		if (posted_takes(entry, source, tag))
			return entry;
	}
	return best;
}

static struct posted *search_posted_index(struct posted_queue *queue, uint64_t source, uint64_t tag)
{
	struct posted *best = NULL;

	for (size_t i = 0; i < queue->shape_count; i++)
		best = older_match(index_bucket(&queue->index, queue->shapes[i], source, tag), best,
				   source, tag);
	return older_match(&queue->misfits, best, source, tag);
}

static bool extend_posted_index(struct posted_queue *queue)
{
	for (struct list *node; (node = index_advance(&queue->index, &queue->entries));)
		index_posted(queue, container_of(node, struct posted, node));
	return queue->index.buckets;
}

struct posted *posted_queue_search(struct posted_queue *queue, uint64_t source, uint64_t tag)
{
	size_t passed = 0;

	list_for_each (&queue->entries, struct posted, entry, node) {
		if (posted_takes(entry, source, tag))
			return entry;
		if (++passed == SHORT_SEARCH && extend_posted_index(queue))
			return search_posted_index(queue, source, tag);
	}
	return NULL;
}

void unexpected_queue_open(struct unexpected_queue *queue)
{
	*queue = (struct unexpected_queue){.entries = LIST_INITIALIZER(queue->entries)};
	for (size_t i = 0; i < UNEXPECTED_SHAPES; i++)
		index_open(&queue->indices[i], &queue->entries);
}

void unexpected_queue_close(struct unexpected_queue *queue)
{
	for (size_t i = 0; i < UNEXPECTED_SHAPES; i++)
		free(queue->indices[i].buckets);
}

void unexpected_queue_add(struct unexpected_queue *queue, struct unexpected *entry)
{
	for (size_t i = 0; i < UNEXPECTED_SHAPES; i++)
		entry->links[i].next = NULL;
	list_append(&queue->entries, &entry->node);
}

void unexpected_queue_remove(struct unexpected_queue *queue, struct unexpected *entry)
{
	for (size_t i = 0; i < UNEXPECTED_SHAPES; i++)
		if (entry->links[i].next)
			index_remove(&queue->indices[i], &entry->node, &entry->links[i]);
	list_remove(&entry->node);
}

static size_t choose_index(struct unexpected_queue *queue, struct match_shape shape)
{
	for (size_t i = 0; i < UNEXPECTED_SHAPES; i++)
		if (queue->indices[i].buckets && shape_equal(queue->shapes[i], shape))
			return i;

	size_t chosen = queue->oldest;

	queue->oldest = (chosen + 1) % UNEXPECTED_SHAPES;
	queue->shapes[chosen] = shape;
	list_for_each (&queue->entries, struct unexpected, entry, node)
		entry->links[chosen].next = NULL;
	free(queue->indices[chosen].buckets);
	index_open(&queue->indices[chosen], &queue->entries);
	return chosen;
}

/* Returns false if there is no memory for an index. */
static bool search_unexpected_index(struct unexpected_queue *queue, const struct posted *receive,
				    struct unexpected **found)
{
	struct match_shape shape = {receive->ignore, receive->source == MATCH_ANY_SOURCE};
	size_t chosen = choose_index(queue, shape);
	struct match_index *index = &queue->indices[chosen];

	for (struct list *node; (node = index_advance(index, &queue->entries));) {
		struct unexpected *entry = container_of(node, struct unexpected, node);

		list_append(index_bucket(index, shape, entry->source, entry->tag),
			    &entry->links[chosen]);
	}
	if (!index->buckets)
		return false;

	struct list *bucket = index_bucket(index, shape, receive->source, receive->tag);

	for (struct list *link = bucket->next; link != bucket && !*found; link = link->next) {
		struct unexpected *entry = container_of(link - chosen, struct unexpected, links);

		if (posted_takes(receive, entry->source, entry->tag))
			*found = entry;
	}
	return true;
}

struct unexpected *unexpected_queue_search(struct unexpected_queue *queue, uint64_t source,
					   uint64_t tag, uint64_t ignore)
{
	struct posted receive = {.tag = tag, .ignore = ignore, .source = source};
	struct unexpected *found = NULL;
	size_t passed = 0;

	list_for_each (&queue->entries, struct unexpected, entry, node) {
		if (posted_takes(&receive, entry->source, entry->tag))
			return entry;
		if (++passed == SHORT_SEARCH && search_unexpected_index(queue, &receive, &found))
			break;
	}
	return found;
}
