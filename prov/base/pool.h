/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * Objects of one size, recycled without a call to the allocator. The caller serialises.
 * AddressSanitizer is told which are free.
 */
#pragma once

#include "base/compiler.h"

#if ADDRESS_SANITIZER
#include <sanitizer/asan_interface.h>
#else
#define ASAN_POISON_MEMORY_REGION(address, size) ((void)0)
#define ASAN_UNPOISON_MEMORY_REGION(address, size) ((void)0)
#endif

struct pool_item {
	struct pool_item *next;
};

struct pool {
	struct pool_item *free;
	struct pool_item *slabs;
	size_t object_size;
};

void pool_open(struct pool *pool, size_t object_size);
/* Frees every object, in use or not. */
void pool_close(struct pool *pool);
bool pool_grow(struct pool *pool);

/* After true, pool_take() may be called once. */
static inline bool pool_reserve(struct pool *pool)
{
	return likely(pool->free) || pool_grow(pool);
}

static inline void *pool_take(struct pool *pool)
{
	struct pool_item *item = pool->free;

	ASAN_UNPOISON_MEMORY_REGION(item, pool->object_size);
	pool->free = item->next;
	return item;
}

/* Returns an uninitialised object, or NULL when memory has run out. */
static inline void *pool_get(struct pool *pool)
{
	return pool_reserve(pool) ? pool_take(pool) : NULL;
}

static inline void pool_put(struct pool *pool, void *object)
{
	struct pool_item *item = object;

	item->next = pool->free;
	pool->free = item;
	ASAN_POISON_MEMORY_REGION(item, pool->object_size);
}
