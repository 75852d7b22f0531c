/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Which receive gets which message: tags, sources, order, peeking, claiming and cancelling. */
#include "transfer.h"

static void inject_word(const struct pair *pair, uint64_t tag, uint64_t word)
{
	check_ok(fi_tinject(pair->a->ep, &word, sizeof(word), pair->to_b, tag));
}

static uint64_t receive_word(struct node *node, fi_addr_t from, uint64_t tag, uint64_t ignore)
{
	uint64_t word = 0;

	check_ok(fi_trecv(node->ep, &word, sizeof(word), NULL, from, tag, ignore, &word));
	await(node->receive_cq, &word);
	return word;
}

static void check_nothing_waits(struct node *node, fi_addr_t from, uint64_t tag)
{
	start(TAGGED_RECEIVE, node, from, NULL, 0, .tag = tag, .flags = FI_PEEK, .context = &tag);
	await_error(node->receive_cq, &tag, FI_ENOMSG);
}

api_test(matching, each_of_the_64_tag_bits_counts_unless_ignored)
{
	struct pair pair = pair_open(NULL);

	for (int round = 0; round < 2; round++)
		for (int bit = 0; bit < 64; bit++)
			inject_word(&pair, 1ULL << bit, round * 64 + bit);
	pair_settle(&pair);
	check_nothing_waits(pair.b, ANY, 0);
	for (int bit = 63; bit >= 0; bit--) {
		check_equal(receive_word(pair.b, ANY, 1ULL << bit, 0), bit);
		check_equal(receive_word(pair.b, ANY, 0, 1ULL << bit), 64 + bit);
	}
}

api_test(matching, tagged_and_untagged_messages_never_mix)
{
	struct pair pair = pair_open(NULL);
	uint64_t word = 0, plain = 2;

	start(RECEIVE, pair.b, ANY, &word, sizeof(word), .context = &word);
	inject_word(&pair, 0, 1);
	pair_settle(&pair);
	check_equal(receive_word(pair.b, ANY, 0, ANY_TAG), 1);
	check_ok(fi_inject(pair.a->ep, &plain, sizeof(plain), pair.to_b));
	check_ok(fi_inject(pair.a->ep, &plain, sizeof(plain), pair.to_b));
	await(pair.b->receive_cq, &word);
	check_equal(word, 2);
	inject_word(&pair, 0, 3);
	check_equal(receive_word(pair.b, ANY, 0, ANY_TAG), 3);
}

api_test(matching, the_oldest_receive_wins_whatever_its_wildcards)
{
	struct pair pair = pair_open(NULL);

	for (unsigned int first = 0; first < 4; first++) {
		uint64_t words[4];

		for (unsigned int i = 0; i < 4; i++)
			start(TAGGED_RECEIVE, pair.b, (first + i) & 1 ? ANY : pair.to_a, &words[i],
			      8, .tag = 7, .ignore = (first + i) & 2 ? 0xff : 0,
			      .context = &words[i]);
		for (unsigned int i = 0; i < 4; i++) {
			inject_word(&pair, 7, i);
			await(pair.b->receive_cq, &words[i]);
			check_equal(words[i], i);
		}
	}
}

api_test(matching, a_small_message_does_not_overtake_a_large_one)
{
	struct pair pair = pair_open(NULL);
	char *out = buffer_patterned(LARGEST_SIZE, 1);

	for (size_t i = few_size_count; i--;)
		start(SEND, pair.a, pair.to_b, out, few_sizes[i]);
	for (size_t i = few_size_count; i--;) {
		char *in = buffer_new(LARGEST_SIZE);

		start(RECEIVE, pair.b, ANY, in, LARGEST_SIZE);
		check_equal(await(pair.b->receive_cq, NULL).size, few_sizes[i]);
		check_pattern(in, few_sizes[i], 1);
	}
	await_many(pair.a->send_cq, few_size_count);
}

api_test(matching, a_directed_receive_takes_only_its_source)
{
	struct pair first = pair_open(&(struct options){.extra_caps = FI_SOURCE});
	struct pair second = pair_join(node_open(NULL), first.b);
	uint64_t word = 1, in = 0;

	inject_word(&first, 5, 1);
	pair_settle(&first);
	check_nothing_waits(first.b, second.to_a, 5);
	inject_word(&second, 5, 2);
	check_equal(receive_word(first.b, second.to_a, 5, 0), 2);
	check_equal(receive_word(first.b, first.to_a, 5, 0), 1);

	start(RECEIVE, first.b, second.to_a, &in, sizeof(in));
	run(SEND, first, &word, sizeof(word));
	pair_settle(&first);
	word = 2;
	run(SEND, second, &word, sizeof(word));
	check_equal(await(first.b->receive_cq, NULL).source, second.to_a);
	check_equal(in, 2);
	start(RECEIVE, first.b, ANY, &in, sizeof(in));
	check_equal(await(first.b->receive_cq, NULL).source, first.to_a);
	check_equal(in, 1);
}

api_test(matching, without_the_capability_the_source_is_ignored)
{
	struct pair pair = pair_open(&(struct options){.caps = FI_TAGGED});
	fi_addr_t other = node_insert(pair.b, &pair.b->name);

	inject_word(&pair, 5, 1);
	check_equal(receive_word(pair.b, other, 5, 0), 1);
}

api_test(matching, a_stranger_is_served_and_known_once_inserted)
{
	struct pair pair = {.a = node_open(NULL), .b = node_open(NULL)};

	pair.to_b = node_insert(pair.a, &pair.b->name);
	inject_word(&pair, 5, 1);
	inject_word(&pair, 5, 2);
	pair_settle(&pair);
	check_equal(receive_word(pair.b, ANY, 5, 0), 1);
	pair.to_a = node_insert(pair.b, &pair.a->name);
	check_equal(receive_word(pair.b, pair.to_a, 5, 0), 2);
	inject_word(&pair, 5, 3);
	check_equal(receive_word(pair.b, pair.to_a, 5, 0), 3);
}

api_test(matching, a_peek_describes_a_message_and_leaves_it)
{
	struct pair pair = pair_open(&(struct options){.extra_caps = FI_SOURCE});

	for_few_sizes (size) {
		char *out = buffer_patterned(size, size), *in = buffer_new(size);

		check_nothing_waits(pair.b, ANY, size);
		check_ok(fi_tsenddata(pair.a->ep, out, size, NULL, ~size, pair.to_b, size, out));
		for (int i = 0; i < 2; i++) {
			struct completion found = await_arrival(pair.b, i ? ANY : pair.to_a, size);

			check_equal(found.flags, FI_TAGGED | FI_RECV | FI_REMOTE_CQ_DATA);
			check_equal(found.size, size);
			check_equal(found.tag, size);
			check_equal(found.data, ~size);
			check_equal(found.source, pair.to_a);
		}
		start(TAGGED_RECEIVE, pair.b, ANY, in, size, .tag = size);
		await(pair.b->receive_cq, NULL);
		await(pair.a->send_cq, out);
		check_pattern(in, size, size);
		check_nothing_waits(pair.b, ANY, size);
	}
}

api_test(matching, a_claimed_message_is_only_for_its_claimant)
{
	struct pair pair = pair_open(NULL);

	for_few_sizes (size) {
		char *in = buffer_new(size);
		struct fi_context claims[2];

		for (int i = 0; i < 2; i++) {
			start(TAGGED_SEND, pair.a, pair.to_b, buffer_patterned(size, i), size,
			      .tag = 1);
			check_equal(await_peek(pair.b, ANY, 1, FI_CLAIM, &claims[i]).size, size);
		}
		check_nothing_waits(pair.b, ANY, 1);
		inject_word(&pair, 1, 9);
		check_equal(receive_word(pair.b, ANY, 1, 0), 9);

		start(TAGGED_RECEIVE, pair.b, ANY, in, size, .flags = FI_CLAIM,
		      .context = &claims[1]);
		check_equal(await(pair.b->receive_cq, &claims[1]).tag, 1);
		check_pattern(in, size, 1);
		start(TAGGED_RECEIVE, pair.b, ANY, in, size - 1, .flags = FI_CLAIM,
		      .context = &claims[0]);
		check_equal(await_error(pair.b->receive_cq, &claims[0], FI_ETRUNC).overflow, 1);
		check_pattern(in, size - 1, 0);
		await_many(pair.a->send_cq, 2);
	}
}

api_test(matching, a_discarded_message_is_gone_and_its_sender_completes)
{
	struct pair pair = pair_open(NULL);
	char *out = buffer_patterned(LARGEST_SIZE, 1), *in = buffer_new(LARGEST_SIZE);
	struct fi_context claim;

	for_few_sizes (size) {
		in_case("%zu bytes", size);
		start(TAGGED_SEND, pair.a, pair.to_b, out, size, .tag = 1);
		await_peek(pair.b, ANY, 1, FI_DISCARD, &claim);
		await(pair.a->send_cq, NULL);

		start(TAGGED_SEND, pair.a, pair.to_b, out, size, .tag = 1);
		await_peek(pair.b, ANY, 1, FI_CLAIM, &claim);
		start(TAGGED_RECEIVE, pair.b, ANY, in, size, .flags = FI_CLAIM | FI_DISCARD,
		      .context = &claim);
		await(pair.b->receive_cq, &claim);
		await(pair.a->send_cq, NULL);
		check_nothing_waits(pair.b, ANY, 1);
		check_filled(in, size, 0);
	}
}

api_test(matching, a_cancelled_receive_says_so_and_takes_nothing)
{
	struct pair pair = pair_open(NULL);
	uint64_t words[4] = {0}, plain = 0;

	for (int i = 0; i < 4; i++)
		start(TAGGED_RECEIVE, pair.b, i & 1 ? ANY : pair.to_a, &words[i], 8, .tag = 1,
		      .ignore = i & 2, .context = &words[i]);
	start(RECEIVE, pair.b, ANY, &plain, sizeof(plain), .context = &plain);
	for (int i = 2; i >= 0; i--) {
		check_ok(fi_cancel(&pair.b->ep->fid, &words[i]));
		check_equal(await_error(pair.b->receive_cq, &words[i], FI_ECANCELED).flags,
			    FI_TAGGED | FI_RECV);
	}
	check_ok(fi_cancel(&pair.b->ep->fid, &plain));
	check_equal(await_error(pair.b->receive_cq, &plain, FI_ECANCELED).flags, FI_MSG | FI_RECV);

	check_ok(fi_inject(pair.a->ep, "untagged", 8, pair.to_b));
	inject_word(&pair, 1, 9);
	await(pair.b->receive_cq, &words[3]);
	check_equal(words[3], 9);
	check_equal(words[0] | words[1] | words[2] | plain, 0);

	/* It is too late for this one, and there is no second entry. */
	fi_cancel(&pair.b->ep->fid, &words[3]);
	check_quiet(pair.b->receive_cq);
}

api_test(matching, a_cancel_that_races_with_a_message_loses_nothing)
{
	struct pair pair = pair_open(NULL);

	for_few_sizes (size) {
		char *out = buffer_patterned(size, size);

		for (int polls = 0; polls < 4; polls++) {
			char *in = buffer_new(size);
			struct completion done;

			start(RECEIVE, pair.b, ANY, in, size, .context = in);
			start(SEND, pair.a, pair.to_b, out, size);
			for (int i = 0; i < polls; i++)
				nodes_poll();
			fi_cancel(&pair.b->ep->fid, in);
			done = await_any(pair.b->receive_cq);
			if (done.error) {
				check_equal(done.error, FI_ECANCELED);
				check_filled(in, size, 0);
				start(RECEIVE, pair.b, ANY, in, size, .context = in);
				await(pair.b->receive_cq, in);
			}
			await(pair.a->send_cq, NULL);
			check_pattern(in, size, size);
		}
	}
}
