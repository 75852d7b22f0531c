/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* A binary heap. */
#include "weft/trace/heap.h"

#include "weft/output.h"

static bool before(const struct heap_entry *a, const struct heap_entry *b)
{
	return a->key != b->key ? a->key < b->key : a->rank < b->rank;
}

void heap_add(struct heap *heap, uint64_t key, uint64_t rank, void *item)
{
	struct heap_entry entry = {key, rank, item};
	size_t at = heap->count++;

	if (at == heap->capacity) {
		heap->capacity = 2 * at + 1;
		heap->entries = reallocate(heap->entries, heap->capacity, sizeof(entry));
	}
	for (; at && before(&entry, &heap->entries[(at - 1) / 2]); at = (at - 1) / 2)
		heap->entries[at] = heap->entries[(at - 1) / 2];
	heap->entries[at] = entry;
}

void heap_raise_first(struct heap *heap, uint64_t key)
{
	struct heap_entry entry = heap->entries[0];
	size_t at = 0;

	entry.key = key;
	for (size_t child; (child = 2 * at + 1) < heap->count; at = child) {
		if (child + 1 < heap->count &&
		    before(&heap->entries[child + 1], &heap->entries[child]))
			child++;
		if (!before(&heap->entries[child], &entry))
			break;
		heap->entries[at] = heap->entries[child];
	}
	heap->entries[at] = entry;
}

void heap_remove_first(struct heap *heap)
{
	heap->entries[0] = heap->entries[--heap->count];
	heap_raise_first(heap, heap->entries[0].key);
}
