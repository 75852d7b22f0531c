/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Gets a pool's memory in slabs. */
#include "base/pool.h"

#include <stdlib.h>

#define SLAB_SIZE (8 * KIB)

void pool_open(struct pool *pool, size_t object_size)
{
	*pool = (struct pool){.object_size = align_up(object_size, _Alignof(max_align_t))};
}

void pool_close(struct pool *pool)
{
	while (pool->slabs) {
		struct pool_item *slab = pool->slabs;

		pool->slabs = slab->next;
		free(slab);
	}
	pool->free = NULL;
}

bool pool_grow(struct pool *pool)
{
	size_t count = max_size(SLAB_SIZE / pool->object_size, 1);
	size_t size = align_up(CACHE_LINE + count * pool->object_size, CACHE_LINE);
	struct pool_item *slab = aligned_alloc(CACHE_LINE, size);

	if (!slab)
		return false;
	slab->next = pool->slabs;
	pool->slabs = slab;
	while (count--)
		pool_put(pool, (char *)slab + CACHE_LINE + count * pool->object_size);
	return true;
}
