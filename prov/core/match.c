/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Searches the match queues, and keeps their indices. */
#include "core/match.h"

#include <stdlib.h>

#include "base/hash.h"

#define SHORT_SEARCH 8
#define ENTRIES_PER_BUCKET 4
#define FIRST_BUCKETS 16
#define LINKS_KEPT 16384
#define LAST_SHAPE (MATCH_SHAPES - 1)

/* An unexpected message's place in one index. */
struct unexpected_link {
	struct list node;
	struct unexpected *entry;
	struct unexpected_link *next;
};

static void index_open(struct match_index *index, struct list *entries)
{
	*index = (struct match_index){.last = entries};
}

/* Empties the buckets, so that every entry is indexed anew. */
static void index_restart(struct match_index *index, struct list *entries)
{
	for (size_t i = 0; i < index->bucket_count; i++)
		list_init(&index->buckets[i]);
	index->count = 0;
	index->last = entries;
}

/* Restarts the index with room for all the entries. If memory has run out, it is unchanged. */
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
	free(index->buckets);
	index->buckets = buckets;
	index->bucket_count = bucket_count;
	index_restart(index, entries);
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

static struct match_shape shape_of(const struct posted *receive)
{
	return (struct match_shape){receive->ignore, receive->source == MATCH_ANY_SOURCE};
}

static bool shape_equal(struct match_shape a, struct match_shape b)
{
	return a.ignore == b.ignore && a.any_source == b.any_source;
}

/* Makes a shape take in another. Returns whether it has changed, which it can do 65 times. */
static bool shape_widen(struct match_shape *shape, struct match_shape other)
{
	struct match_shape before = *shape;

	shape->ignore |= other.ignore;
	shape->any_source |= other.any_source;
	return !shape_equal(*shape, before);
}

void posted_queue_open(struct posted_queue *queue)
{
	*queue = (struct posted_queue){.entries = LIST_INITIALIZER(queue->entries)};
	index_open(&queue->index, &queue->entries);
}

void posted_queue_close(struct posted_queue *queue)
{
	free(queue->index.buckets);
}

static void index_posted(struct posted_queue *queue, struct posted *entry)
{
	struct match_shape shape = shape_of(entry);
	size_t known = 0;

	while (known < queue->shape_count && !shape_equal(queue->shapes[known], shape))
		known++;
	if (known == MATCH_SHAPES) {
		known = LAST_SHAPE;
		if (shape_widen(&queue->shapes[known], shape)) {
			index_restart(&queue->index, &queue->entries);
			return;
		}
	} else if (known == queue->shape_count) {
		queue->shapes[queue->shape_count++] = shape;
	}
	entry->rank = ++queue->last_rank;
	list_append(index_bucket(&queue->index, queue->shapes[known], entry->source, entry->tag),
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
	return best;
}

static bool extend_posted_index(struct posted_queue *queue)
{
	if (!queue->index.count)
		queue->shape_count = 0;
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
}

void unexpected_queue_close(struct unexpected_queue *queue)
{
	if (!queue->indices)
		return;
	for (size_t i = 0; i < MATCH_SHAPES; i++)
		free(queue->indices->of[i].buckets);
	pool_close(&queue->indices->links);
	free(queue->indices);
	queue->indices = NULL;
}

void unexpected_queue_add(struct unexpected_queue *queue, struct unexpected *entry)
{
	entry->links = NULL;
	entry->indexed = 0;
	list_append(&queue->entries, &entry->node);
}

void unexpected_queue_remove(struct unexpected_queue *queue, struct unexpected *entry)
{
	for (unsigned int rest = entry->indexed; rest; rest &= rest - 1) {
		struct unexpected_link *link = entry->links;

		entry->links = link->next;
		index_remove(&queue->indices->of[__builtin_ctz(rest)], &entry->node, &link->node);
		pool_put(&queue->indices->links, link);
	}
	list_remove(&entry->node);
	if (unlikely(queue->indices && queue->indices->flooded) && list_empty(&queue->entries))
		unexpected_queue_close(queue);
}

static bool open_indices(struct unexpected_queue *queue)
{
	queue->indices = calloc(1, sizeof(*queue->indices));
	if (!queue->indices)
		return false;
	pool_open(&queue->indices->links, sizeof(struct unexpected_link));
	for (size_t i = 0; i < MATCH_SHAPES; i++)
		index_open(&queue->indices->of[i], &queue->entries);
	return true;
}

/* The index that has this shape, or else an empty one, or else the last, widened. */
static size_t choose_index(struct unexpected_queue *queue, struct match_shape shape)
{
	struct unexpected_indices *indices = queue->indices;

	for (size_t i = 0; i < MATCH_SHAPES; i++)
		if (shape_equal(indices->shapes[i], shape))
			return i;
	for (size_t i = 0; i < MATCH_SHAPES; i++) {
		if (!indices->of[i].count) {
			indices->shapes[i] = shape;
			return i;
		}
	}
	if (shape_widen(&indices->shapes[LAST_SHAPE], shape))
		index_restart(&indices->of[LAST_SHAPE], &queue->entries);
	return LAST_SHAPE;
}

/* An entry keeps its link when the index restarts. For a new one, the pool has been reserved. */
static struct unexpected_link *link_for(struct pool *pool, struct unexpected *entry, size_t chosen)
{
	struct unexpected_link **place = &entry->links;
	unsigned int bit = 1U << chosen;

	for (unsigned int before = entry->indexed & (bit - 1); before; before &= before - 1)
		place = &(*place)->next;
	if (!(entry->indexed & bit)) {
		struct unexpected_link *link = pool_take(pool);

		*link = (struct unexpected_link){.entry = entry, .next = *place};
		*place = link;
		entry->indexed |= bit;
	}
	return *place;
}

/* The bucket where all that a receive takes is found. NULL if there is no memory for that. */
static struct list *find_bucket(struct unexpected_queue *queue, const struct posted *receive)
{
	if ((!queue->indices && !open_indices(queue)) || !pool_reserve(&queue->indices->links))
		return NULL;

	struct pool *links = &queue->indices->links;
	size_t chosen = choose_index(queue, shape_of(receive));
	struct match_shape shape = queue->indices->shapes[chosen];
	struct match_index *index = &queue->indices->of[chosen];

	/* After a restart the old entries come first and take nothing, so none is left unlinked. */
	for (struct list *node;
	     pool_reserve(links) && (node = index_advance(index, &queue->entries));) {
		struct unexpected *entry = container_of(node, struct unexpected, node);

		list_append(index_bucket(index, shape, entry->source, entry->tag),
			    &link_for(links, entry, chosen)->node);
	}
	queue->indices->flooded |= index->count > LINKS_KEPT;
	if (index->last != queue->entries.previous)
		return NULL;
	return index_bucket(index, shape, receive->source, receive->tag);
}

static struct unexpected *search_bucket(struct list *bucket, const struct posted *receive)
{
	list_for_each (bucket, struct unexpected_link, link, node)
		if (posted_takes(receive, link->entry->source, link->entry->tag))
			return link->entry;
	return NULL;
}

struct unexpected *unexpected_queue_search(struct unexpected_queue *queue, uint64_t source,
					   uint64_t tag, uint64_t ignore)
{
	struct posted receive = {.tag = tag, .ignore = ignore, .source = source};
	struct list *bucket;
	size_t passed = 0;

	list_for_each (&queue->entries, struct unexpected, entry, node) {
		if (posted_takes(&receive, entry->source, entry->tag))
			return entry;
		if (++passed == SHORT_SEARCH && (bucket = find_bucket(queue, &receive)))
			return search_bucket(bucket, &receive);
	}
	return NULL;
}
