/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* What the longest eager messages on one host cost. */
#include <stdatomic.h>
#include <stdlib.h>

#include "transfer.h"
#include "trouble.h"

#define SIZE (256 * KIB)

static atomic_int long_allocations;

static void *count_allocation(size_t size)
{
	long_allocations += size >= SIZE;
	return malloc(size);
}

api_test(long_messages, unexpected_ones_complete_at_once_and_share_a_buffer)
{
	if (!on_shm())
		cr_skip_test("other links have other limits");
	divert("malloc", count_allocation);

	struct pair pair = pair_open(NULL);
	uint8_t *in = buffer_new(SIZE);

	for (uint64_t seed = 0; seed < 5; seed++) {
		run(SEND, pair, buffer_patterned(SIZE, seed), SIZE);
		pair_settle(&pair);
		start(RECEIVE, pair.b, ANY, in, SIZE);
		await(pair.b->receive_cq, NULL);
		check_pattern(in, SIZE, seed);
	}
	check_equal(long_allocations, 1);
}
