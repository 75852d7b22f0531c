/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* The tree of ranges, against a plain list. */
#include "memory/range.h"

#include <criterion/criterion.h>

#include "base/hash.h"

#define NODES 200

static struct range draw(uint64_t *state)
{
	uintptr_t start = hash_mix(++*state) % 1000;
	size_t most = hash_mix(++*state) % 8 ? 20 : 500;

	return (struct range){start, start + 1 + hash_mix(++*state) % most};
}

Test(range, a_tree_finds_exactly_the_overlapping_ranges_in_order)
{
	static struct range_node nodes[NODES];
	static bool present[NODES];
	struct range_tree tree = {0};
	uint64_t state = 0;
	size_t mistakes = 0;

	for (int step = 0; step < 5000; step++) {
		size_t i = hash_mix(++state) % NODES;

		if (present[i]) {
			range_remove(&tree, &nodes[i]);
		} else {
			nodes[i].range = draw(&state);
			range_insert(&tree, &nodes[i]);
		}
		present[i] = !present[i];

		struct range wanted = draw(&state);
		uintptr_t last = 0;
		size_t missing = 0;

		for (i = 0; i < NODES; i++)
			missing += present[i] && range_overlaps(nodes[i].range, wanted);
		range_for_each (&tree, node, wanted) {
			mistakes += !present[node - nodes] ||
				    !range_overlaps(node->range, wanted) ||
				    node->range.start < last;
			last = node->range.start;
			missing--;
		}
		mistakes += !!missing;
	}
	cr_assert_eq(mistakes, 0);
	range_for_each (&tree, node, RANGE_ALL)
		range_remove(&tree, node);
	cr_assert_null(tree.root);
}

Test(range, ascending_ranges_make_a_shallow_tree)
{
	static struct range_node nodes[100000];
	struct range_tree tree = {0};
	size_t deepest = 0;

	for (size_t i = 0; i < ARRAY_SIZE(nodes); i++) {
		nodes[i].range = (struct range){i, i + 1};
		range_insert(&tree, &nodes[i]);
	}
	for (size_t i = 0; i < ARRAY_SIZE(nodes); i++) {
		size_t depth = 0;

		for (const struct range_node *node = &nodes[i]; node; node = node->parent)
			depth++;
		deepest = max_size(deepest, depth);
	}
	cr_assert_lt(deepest, 100);
}

Test(range, avoiding_another_keeps_the_core)
{
	static const struct range cases[][2] = {{{0, 0}, {10, 90}},   {{20, 30}, {30, 90}},
						{{70, 99}, {10, 70}}, {{45, 55}, {10, 90}},
						{{0, 50}, {40, 90}},  {{0, 99}, {40, 60}}};

	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		struct range left =
			range_avoid((struct range){10, 90}, (struct range){40, 60}, cases[i][0]);

		cr_assert(left.start == cases[i][1].start && left.end == cases[i][1].end,
			  "case %zu", i);
	}
}
