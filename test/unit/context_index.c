/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* The index of operations by their contexts. */
#include "core/context_index.h"

#include <criterion/criterion.h>

#define COUNT 1000

Test(context_index, finds_those_of_one_context_oldest_first_whenever_they_were_added)
{
	struct context_entry entries[4];
	struct context_index index;

	context_index_open(&index);
	for (size_t i = 0; i < ARRAY_SIZE(entries); i++) {
		context_index_add(&index, &entries[i], &index);
		if (i == 1)
			cr_assert_eq(context_index_find(&index, &index), &entries[0]);
	}
	context_index_remove(&index, &entries[2]);
	context_index_detach(&index, &entries[0]);
	context_index_remove(&index, &entries[0]);
	cr_assert_eq(context_index_find(&index, &index), &entries[1]);
	context_index_remove(&index, &entries[1]);
	cr_assert_eq(context_index_find(&index, &index), &entries[3]);
	context_index_remove(&index, &entries[3]);
	cr_assert_null(context_index_find(&index, &index));
	context_index_close(&index);
}

Test(context_index, hashes_nothing_before_a_search_and_leaves_nothing_to_scan_after_it)
{
	static struct context_entry entries[COUNT];
	struct context_index index;

	context_index_open(&index);
	for (size_t i = 0; i < COUNT; i++)
		context_index_add(&index, &entries[i], &entries[i]);
	cr_assert_eq(index.oldest.capacity, 0);
	for (size_t i = COUNT; i--;) {
		cr_assert_eq(context_index_find(&index, &entries[i]), &entries[i]);
		cr_assert(list_empty(&index.fresh));
		context_index_remove(&index, &entries[i]);
		cr_assert_eq(index.oldest.count, i);
	}
	context_index_close(&index);
}
