/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* A priority queue: the least key comes first, and among equals the least rank. Zeros are empty. */
#pragma once

#include "base/compiler.h"

struct heap_entry {
	uint64_t key;
	uint64_t rank;
	void *item;
};

struct heap {
	struct heap_entry *entries; /* the first is the least */
	size_t count;
	size_t capacity;
};

void heap_add(struct heap *heap, uint64_t key, uint64_t rank, void *item);
void heap_remove_first(struct heap *heap);
void heap_raise_first(struct heap *heap, uint64_t key);
