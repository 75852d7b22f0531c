/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * Each order that can be asked for holds, and so does a fence, also between operations that travel
 * differently. A slow operation on many words is followed by a quick one on the last of them.
 */
#include "transfer.h"

/* Longer than the link takes at once, but an emulated device is slow. */
#define SIZE (on_verbs() && !long_forms() ? 40 * KIB : 320 * KIB)
#define OLD 0x1111111111111111ULL
#define FIRST 0x2222222222222222ULL
#define SECOND 0x4444444444444444ULL

#define BIT(kind) (1U << (kind))
#define ATOMIC_READS (BIT(ATOMIC_READ) | BIT(FETCH_ADD))
#define ATOMIC_WRITES BIT(ATOMIC_WRITE)
#define ALL_READS (BIT(READ) | ATOMIC_READS)
#define ALL_WRITES (BIT(WRITE) | ATOMIC_WRITES)

static const struct rule {
	uint64_t order;
	unsigned int seconds, firsts;
} rules[] = {
	{FI_ORDER_RAR, ALL_READS, ALL_READS},
	{FI_ORDER_RAW, ALL_READS, ALL_WRITES},
	{FI_ORDER_WAR, ALL_WRITES, ALL_READS},
	{FI_ORDER_WAW, ALL_WRITES, ALL_WRITES},
	{FI_ORDER_SAR, BIT(SEND), ALL_READS},
	{FI_ORDER_SAW, BIT(SEND), ALL_WRITES},
	{FI_ORDER_RMA_RAR, BIT(READ), BIT(READ)},
	{FI_ORDER_RMA_RAW, BIT(READ), BIT(WRITE)},
	{FI_ORDER_RMA_WAR, BIT(WRITE), BIT(READ)},
	{FI_ORDER_RMA_WAW, BIT(WRITE), BIT(WRITE)},
	{FI_ORDER_ATOMIC_RAR, ATOMIC_READS, ATOMIC_READS},
	{FI_ORDER_ATOMIC_RAW, ATOMIC_READS, ATOMIC_WRITES},
	{FI_ORDER_ATOMIC_WAR, ATOMIC_WRITES, ATOMIC_READS},
	{FI_ORDER_ATOMIC_WAW, ATOMIC_WRITES, ATOMIC_WRITES},
};

/* Applies an operation to the word as it should be, and returns what the operation should see. */
static uint64_t apply(enum transfer_kind kind, uint64_t *word, uint64_t operand)
{
	uint64_t before = *word;

	if (kind == FETCH_ADD)
		*word += operand;
	else if (BIT(kind) & ALL_WRITES || kind == SEND)
		*word = operand;
	return before;
}

struct scene {
	struct pair pair;
	uint64_t *target, *local, *fetched;
	uint64_t flags; /* of the second operation */
};

static void race(const struct scene *scene, enum transfer_kind first, struct remote first_remote,
		 enum transfer_kind second, struct remote second_remote)
{
	const struct pair *pair = &scene->pair;
	size_t size = first == READ || first == WRITE ? SIZE : 4096, last = size / 8 - 1;
	uint64_t word = OLD, operand = SECOND, fetched = 0;
	uint64_t first_sees = apply(first, &word, FIRST),
		 second_sees = apply(second, &word, SECOND);

	scene->target[last] = OLD;
	scene->local[last] = FIRST;
	if (second == SEND)
		start(RECEIVE, pair->b, ANY, NULL, 0);
	start(first, pair->a, pair->to_b, scene->local, size, .remote = first_remote,
	      .result = scene->fetched);
	start(second, pair->a, pair->to_b, &operand, second == SEND ? 0 : 8,
	      .remote = second_remote, .offset = last * 8, .result = &fetched,
	      .flags = scene->flags);
	if (second == SEND) {
		/* The message tells the target that the memory is its own again. */
		await(pair->b->receive_cq, NULL);
		check_equal(scene->target[last], second_sees);
		scene->target[last] = SECOND;
	}
	await_many(pair->a->send_cq, 2);
	check_equal(scene->target[last], word);
	if (BIT(first) & ALL_READS)
		check_equal(first == FETCH_ADD ? scene->fetched[last] : scene->local[last],
			    first_sees);
	if (BIT(second) & ALL_READS)
		check_equal(second == FETCH_ADD ? fetched : operand, second_sees);
}

/* An operation with a new key goes through the target's CPU, and with a used one it need not. */
static void race_with_new_and_used_keys(const struct scene *scene, struct remote used,
					enum transfer_kind first, enum transfer_kind second)
{
	for (int fresh = 0; fresh < 3; fresh++) {
		struct region *region =
			region_open(scene->pair.b, scene->target, SIZE, REMOTE_ACCESS);

		in_case("mode %d, order %#llx, %s after %s, new key %d",
			scene->pair.b->options.mode,
			(unsigned long long)scene->pair.a->options.order, transfer_name(second),
			transfer_name(first), fresh);
		if (!fresh || (fresh == 1 ? first : second) == READ ||
		    (fresh == 1 ? first : second) == WRITE)
			race(scene, first, fresh == 1 ? region->remote : used, second,
			     fresh == 2 ? region->remote : used);
		region_close(region);
	}
}

static void check_rule(const struct rule *rule, enum region_mode mode, uint64_t flags)
{
	struct scene scene = {pair_open(&(struct options){
				      .mode = mode, .order = rule->order, .extra_caps = flags}),
			      buffer_new(SIZE), buffer_new(SIZE), buffer_new(SIZE), flags};
	struct remote used = region_open(scene.pair.b, scene.target, SIZE, REMOTE_ACCESS)->remote;

	check_equal(scene.pair.a->info->tx_attr->msg_order & rule->order, rule->order);
	run(READ, scene.pair, scene.local, 8, .remote = used);
	for (enum transfer_kind first = SEND; first <= ATOMIC_READ; first++)
		for (enum transfer_kind second = SEND; second <= ATOMIC_READ; second++)
			if (rule->firsts & BIT(first) && rule->seconds & BIT(second))
				race_with_new_and_used_keys(&scene, used, first, second);
	fixture_reset();
}

api_test(order, each_holds_when_it_alone_is_asked_for)
{
	for (size_t i = 0; i < COUNT_OF(rules); i++)
		for_each_mode (mode)
			if (!on_verbs() || long_forms() || mode == i % 2)
				check_rule(&rules[i], mode, 0);
}

api_test(order, none_is_advertised_that_has_no_test)
{
	struct fi_info *hints = hints_make(NULL), *info;
	uint64_t tested = FI_ORDER_SAS;

	for (size_t i = 0; i < COUNT_OF(rules); i++)
		tested |= rules[i].order;
	for (int bit = 0; bit < 64; bit++) {
		int result;

		in_case("bit %d", bit);
		hints->tx_attr->msg_order = 1ULL << bit;
		result = fi_getinfo(API_VERSION, test_address(), NULL, FI_SOURCE, hints, &info);
		check_equal(result, tested >> bit & 1 ? 0 : -FI_ENODATA);
		if (!result) {
			check_equal(info->tx_attr->msg_order & ~tested, 0);
			fi_freeinfo(info);
		}
	}
	fi_freeinfo(hints);
}

api_test(order, a_fence_orders_anything_after_anything)
{
	static const struct rule everything = {0, ALL_READS | ALL_WRITES | BIT(SEND),
					       ALL_READS | ALL_WRITES};

	for_each_mode (mode)
		check_rule(&everything, mode, FI_FENCE);
}

api_test(order, a_fence_holds_back_later_operations_to_its_peer_only)
{
	struct pair pair = pair_open(&(struct options){.extra_caps = FI_FENCE});
	struct pair other = pair_join(pair.a, node_open(NULL));
	struct region *region = region_new(pair.b, 16);
	char *out = buffer_patterned(MIB, 1), *in = buffer_new(MIB);

	/* This send cannot complete before its receive is posted. */
	start(TAGGED_SEND, pair.a, pair.to_b, out, MIB, .tag = 1, .context = out);
	start(WRITE, pair.a, pair.to_b, out, 8, .remote = region->remote, .flags = FI_FENCE);
	start(WRITE, pair.a, pair.to_b, out + 8, 8, .remote = region->remote, .offset = 8);
	await_arrival(pair.b, ANY, 1);
	pair_settle(&other);
	check_quiet(pair.a->send_cq);
	check_filled(region->memory, 16, 0);

	start(TAGGED_RECEIVE, pair.b, ANY, in, MIB, .tag = 1);
	await(pair.a->send_cq, out);
	await_many(pair.a->send_cq, 2);
	check_pattern(region->memory, 16, 1);
}

api_test(order, a_delivery_complete_fence_vouches_for_weaker_operations_before_it)
{
	struct pair pair = pair_open(&(struct options){.extra_caps = FI_FENCE, .selective = true});
	struct region *region = region_new(pair.b, SIZE + 8);
	char *in = buffer_new(4000);

	pair.b->options.unpolled = true;
	for (uint64_t round = 0; round < 4; round++) {
		char *out = buffer_patterned(SIZE, round);

		start(RECEIVE, pair.b, ANY, in, 4000);
		start(SEND, pair.a, pair.to_b, out, 4000, .flags = FI_INJECT_COMPLETE);
		start(WRITE, pair.a, pair.to_b, out, SIZE, .remote = region->remote,
		      .flags = round % 2 ? FI_INJECT_COMPLETE : FI_TRANSMIT_COMPLETE);
		run(WRITE, pair, &round, 8, .remote = region->remote, .offset = SIZE,
		    .flags = FI_FENCE | FI_DELIVERY_COMPLETE | FI_COMPLETION);
		check_pattern(region->memory, SIZE, round);
		check_pattern(in, 4000, round);
	}
}
