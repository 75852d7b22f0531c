/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Tests of base/pool. */
#include "base/pool.h"

#include <string.h>

#include "unit.h"

#define OBJECTS 250

Test(pool, objects_are_aligned_and_apart)
{
	static const size_t sizes[] = {1, 24, 100, 8 * KIB, 8 * KIB + 1};

	for (size_t i = 0; i < ARRAY_SIZE(sizes); i++) {
		unsigned char *objects[OBJECTS];
		struct pool pool;

		pool_open(&pool, sizes[i]);
		for (int n = 0; n < OBJECTS; n++) {
			objects[n] = pool_get(&pool);
			cr_assert(objects[n] && (uintptr_t)objects[n] % _Alignof(max_align_t) == 0);
			memset(objects[n], n, sizes[i]);
		}
		for (int n = 0; n < OBJECTS; n++)
			cr_assert(objects[n][0] == n && objects[n][sizes[i] - 1] == n);
		pool_close(&pool);
	}
}

Test(pool, recycles_without_growing)
{
	struct pool pool;

	pool_open(&pool, 64);
	cr_assert(pool_reserve(&pool));

	const void *slabs = pool.slabs;

	for (int i = 0; i < 10000; i++)
		pool_put(&pool, pool_get(&pool));
	cr_assert_eq(pool.slabs, slabs);
	pool_close(&pool);
}
