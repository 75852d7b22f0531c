/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Long queues: of posted receives, of unexpected messages, and of sends that must wait. */
#include "transfer.h"

#define DEPTH 100000
/* Coprime to DEPTH, so that its multiples visit every tag, in an order that defeats a list. */
#define STRIDE 61803

/* A device in an emulator takes too long over each message for the full depth. */
static size_t depth(void)
{
	return on_verbs() && !long_forms() ? DEPTH / 100 : DEPTH;
}

static uint64_t scrambled(size_t index)
{
	return index * STRIDE % depth();
}

static void inject_all(const struct pair *pair)
{
	for (uint64_t tag = 0; tag < depth(); tag++)
		post(fi_tinject(pair->a->ep, &tag, sizeof(tag), pair->to_b, tag));
}

static void post_all(const struct pair *pair, uint64_t *words)
{
	for (size_t i = 0; i < depth(); i++) {
		uint64_t tag = scrambled(i);

		check_ok(fi_trecv(pair->b->ep, &words[tag], sizeof(*words), NULL,
				  i % 2 ? ANY : pair->to_a, tag, 0, NULL));
	}
}

static void check_all(const struct pair *pair, const uint64_t *words)
{
	await_many(pair->b->receive_cq, depth());
	for (size_t tag = 0; tag < depth(); tag++)
		check_equal(words[tag], tag);
}

api_test(backlog, a_hundred_thousand_posted_receives)
{
	struct pair pair = pair_open(NULL);
	uint64_t *words = buffer_patterned(DEPTH * sizeof(*words), 1);

	post_all(&pair, words);
	inject_all(&pair);
	check_all(&pair, words);
}

api_test(backlog, a_hundred_thousand_unexpected_messages)
{
	struct pair pair = pair_open(NULL);
	uint64_t *words = buffer_patterned(DEPTH * sizeof(*words), 1);

	inject_all(&pair);
	post(fi_tinject(pair.a->ep, NULL, 0, pair.to_b, DEPTH));
	await_arrival(pair.b, ANY, DEPTH);
	post_all(&pair, words);
	check_all(&pair, words);
}

api_test(backlog, unmatched_large_messages_block_nothing_behind_them)
{
	struct pair pair = pair_open(NULL);
	char *out = buffer_patterned(MIB, 1), *in = buffer_new(MIB);
	const int count = 100;

	for (int tag = 0; tag < count; tag++)
		start(TAGGED_SEND, pair.a, pair.to_b, out, MIB, .tag = tag);
	start(TAGGED_RECEIVE, pair.b, ANY, in, MIB, .tag = count - 1);
	await(pair.b->receive_cq, NULL);
	check_pattern(in, MIB, 1);
	for (int tag = 0; tag < count - 1; tag++)
		await_peek(pair.b, ANY, tag, FI_DISCARD, in);
	await_many(pair.a->send_cq, count);
}

api_test(backlog, both_sides_fill_their_queues_at_once_before_connecting)
{
	struct pair pair = pair_open(NULL);
	struct node *nodes[] = {pair.a, pair.b};
	size_t count = pair.a->info->tx_attr->size;
	char *out = buffer_patterned(12000, 1), *in = buffer_new(12000);

	check(count >= 1024);
	for (size_t i = 0; i < 2 * count; i++)
		start(TAGGED_SEND, nodes[i % 2], i % 2 ? pair.to_a : pair.to_b, out,
		      i % 61 ? i % 100 : 12000, .tag = i);
	for (size_t i = 0; i < 2 * count; i++) {
		struct completion done;

		start(TAGGED_RECEIVE, nodes[!(i % 2)], ANY, in, 12000, .ignore = ANY_TAG);
		done = await(nodes[!(i % 2)]->receive_cq, NULL);
		check_equal(done.tag, i);
		check_pattern(in, done.size, 1);
	}
	await_many(pair.a->send_cq, count);
	await_many(pair.b->send_cq, count);
}

api_test(backlog, above_the_limit_payloads_stay_with_their_sender_and_all_else_passes)
{
	const size_t size = 4000, count = 100;
	struct region *region;
	uint64_t one = 1, old;
	struct pair pair;
	char *out, *in;

	setenv("FI_WEFT_UNEXPECTED_LIMIT", "2K", 1);
	pair = pair_open(&(struct options){.selective = true, .counters = true});
	region = region_new(pair.b, 8);
	out = buffer_patterned(size, 1);
	in = buffer_new(size);
	start(TAGGED_SEND, pair.a, pair.to_b, out, size, .tag = 0);
	/* By the time of this answer, the sender has heard that it is above the limit. */
	run(ADD, pair, &one, 8, .remote = region->remote, .flags = FI_COMPLETION);
	for (size_t tag = 1; tag < count; tag++)
		start(TAGGED_SEND, pair.a, pair.to_b, out, size, .tag = tag);
	run(FETCH_ADD, pair, &one, 8, .result = &old, .remote = region->remote,
	    .flags = FI_COMPLETION);
	run(READ, pair, &old, 8, .remote = region->remote, .flags = FI_COMPLETION);
	check_equal(old, 2);
	start(TAGGED_RECEIVE, pair.b, ANY, in, size, .tag = count - 1, .flags = FI_COMPLETION);
	await(pair.b->receive_cq, NULL);
	check_pattern(in, size, 1);
	await_count(pair.a->counters[SENDS], 2);
	check_equal(fi_cntr_read(pair.a->counters[SENDS]), 2);
	for (size_t tag = 0; tag < count - 1; tag++) {
		start(TAGGED_RECEIVE, pair.b, ANY, in, size, .ignore = ANY_TAG,
		      .flags = FI_COMPLETION);
		check_equal(await(pair.b->receive_cq, NULL).tag, tag);
		check_pattern(in, size, 1);
	}
	await_count(pair.a->counters[SENDS], count);
	/* With the backlog gone, a send needs no receive again. */
	run(ADD, pair, &one, 8, .remote = region->remote, .flags = FI_COMPLETION);
	start(TAGGED_SEND, pair.a, pair.to_b, out, size);
	await_count(pair.a->counters[SENDS], count + 1);
}

/* The links number cells and packets in 16 bits. Here the reader always meets the next unwritten.
 */
api_test(backlog, a_reader_that_keeps_up_with_a_long_stream_gets_only_what_was_sent)
{
	struct pair pair = pair_open(NULL);

	for (uint64_t sent = 0; sent < depth(); sent++) {
		uint64_t received = ~sent;

		check_ok(fi_trecv(pair.b->ep, &received, sizeof(received), NULL, ANY, 0, 0, NULL));
		post(fi_tinject(pair.a->ep, &sent, sizeof(sent), pair.to_b, 0));
		await(pair.b->receive_cq, NULL);
		check_equal(received, sent);
	}
	check_quiet(pair.a->send_cq);
}
