/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* All senders share one budget for unmatched messages, and a posted receive still gets its own. */
#include "trouble.h"

#define SENDERS 3
#define SIZE 6000
#define EACH 30
#define LIMIT (64 * KIB)
/* What envelopes and injects may take beyond the limit. */
#define RESERVE (256 * MIB)

/* Returns once the sender has heard all that the receiver has said so far. */
static void hear_receiver(struct pair pair)
{
	pair_settle(&(struct pair){pair.b, pair.a, pair.to_b, pair.to_a});
}

api_test(flood, past_the_limit_of_all_senders_together_payloads_stay_with_them)
{
	setenv("FI_WEFT_UNEXPECTED_LIMIT", "64K", 1);
	log_capture();

	struct node *receiver = node_open(NULL);
	struct pair pairs[SENDERS];
	uint8_t *out = buffer_patterned(SIZE, 1), *in = buffer_new(SIZE);
	uint64_t kept = 0;

	for (size_t i = 0; i < SENDERS; i++) {
		struct pair pair = pairs[i] =
			pair_join(node_open(&(struct options){.counters = true, .selective = true}),
				  receiver);

		for (uint64_t tag = 1; tag <= EACH; tag++) {
			start(TAGGED_SEND, pair.a, pair.to_b, out, SIZE, .tag = tag);
			await_arrival(receiver, pair.to_a, tag);
			start(TAGGED_RECEIVE, pair.a, ANY, NULL, 0, .flags = FI_COMPLETION);
			post(fi_tinject(receiver->ep, NULL, 0, pair.to_a, 0));
			await(pair.a->receive_cq, NULL);
		}
		kept += fi_cntr_read(pair.a->counters[SENDS]);
	}
	check_log("FI_WEFT_UNEXPECTED_LIMIT");
	check(kept >= LIMIT / SIZE && kept <= LIMIT / SIZE + 2 * SENDERS);

	for (size_t i = 0; i < SENDERS; i++) {
		for (uint64_t tag = EACH; tag; tag--) {
			start(TAGGED_RECEIVE, receiver, pairs[i].to_a, in, SIZE, .tag = tag);
			await(receiver->receive_cq, NULL);
			check_pattern(in, SIZE, 1);
		}
		await_count(pairs[i].a->counters[SENDS], EACH);
	}
}

api_test(flood, past_the_reserve_too_a_sender_waits_while_all_else_passes)
{
	if (on_verbs() && !long_forms())
		cr_skip_test("256 MiB of injects are too slow under emulation: use --long");
	trouble_begin();
	setenv("FI_WEFT_UNEXPECTED_LIMIT", "64K", 1);
	log_capture();

	struct pair pair = pair_open(NULL);
	struct pair third = pair_join(node_open(NULL), pair.b);
	struct region *region = region_new(pair.b, RENDEZVOUS_SIZE);
	uint8_t *out = buffer_patterned(RENDEZVOUS_SIZE, 1), *in = buffer_new(RENDEZVOUS_SIZE);
	uint64_t words[4 * KIB / 8] = {0}, word = 0;
	uint64_t *sent = words;

	while (!log_has("wait until some are received")) {
		for (int burst = 0;
		     burst < 256 && !fi_inject(pair.a->ep, words, sizeof(words), pair.to_b);
		     burst++)
			check(++*sent < 2 * RESERVE / sizeof(words));
		nodes_poll();
	}
	check(*sent > RESERVE / (sizeof(words) + 256));
	hear_receiver(pair);
	for (; !fi_inject(pair.a->ep, words, sizeof(words), pair.to_b); ++*sent)
		check(*sent < (RESERVE + 16 * MIB) / sizeof(words));

	run(WRITE, pair, out, RENDEZVOUS_SIZE, .remote = region->remote);
	run(READ, pair, in, RENDEZVOUS_SIZE, .remote = region->remote);
	check_pattern(in, RENDEZVOUS_SIZE, 1);
	run(FETCH_ADD, pair, &word, 8, .remote = region->remote, .result = in);
	for (int i = 0; i < 20; i++)
		post(fi_tinject(third.a->ep, &word, 8, third.to_b, 1));
	pair_settle(&third);
	check_equal(fi_inject(pair.a->ep, words, sizeof(words), pair.to_b), -FI_EAGAIN);

	for (uint64_t i = 0; i < *sent; i++) {
		start(RECEIVE, pair.b, ANY, in, sizeof(words));
		await(pair.b->receive_cq, NULL);
		check(!memcmp(in, &i, sizeof(i)));
	}
	pair_settle(&pair);
}

api_test(flood, more_accesses_than_may_await_answers_all_end)
{
	struct pair pair = pair_open(&(struct options){.no_cq = true, .counters = true});
	struct region *region = region_new(pair.b, 8);
	size_t count = rounds_of(20000, 5000, 200000, 20000);
	uint64_t one = 1;

	/* Nothing polls the target, which takes its turn when the initiator must wait. */
	for (size_t i = 0; i < count; i++)
		post(fi_inject_atomic(pair.a->ep, &one, 1, pair.to_b, region->remote.address,
				      region->remote.key, FI_UINT64, FI_SUM));
	await_count(pair.a->counters[WRITES], count);
	check(landed(region->memory, &(uint64_t){count}, 8));
}
