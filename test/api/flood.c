/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* A sender whose unmatched messages reach the limit is slowed, and nothing else is. */
#include "trouble.h"

#define LIMIT (32 * KIB)
/* Far more than a paused sender's queue takes. */
#define SENT_MAX 4096

api_test(flood, a_sender_over_the_limit_waits_while_all_else_passes)
{
	trouble_begin();
	setenv("FI_WEFT_UNEXPECTED_LIMIT", "32K", 1);
	log_capture();

	struct pair pair = pair_open(NULL);
	struct pair third = pair_join(node_open(NULL), pair.b);
	struct pair back = {pair.b, pair.a, pair.to_b, pair.to_a};
	struct region *region = region_new(pair.b, RENDEZVOUS_SIZE);
	uint8_t *out = buffer_patterned(RENDEZVOUS_SIZE, 1), *in = buffer_new(RENDEZVOUS_SIZE);
	uint64_t sent = 0, word = 0;

	/* Below the limit, an unmatched message holds up none behind it. */
	for (; sent < LIMIT / 2 / 160; sent++)
		post(fi_inject(pair.a->ep, &sent, 8, pair.to_b));
	pair_settle(&pair);
	check(!log_has("FI_WEFT_UNEXPECTED_LIMIT"));

	for (; sent < LIMIT / 64; sent++)
		post(fi_inject(pair.a->ep, &sent, 8, pair.to_b));
	wait_until(log_has("FI_WEFT_UNEXPECTED_LIMIT"));
	/* This message travels behind the request to pause. */
	pair_settle(&back);
	for (; !fi_inject(pair.a->ep, &sent, 8, pair.to_b); sent++)
		check(sent < SENT_MAX);

	run(WRITE, pair, out, RENDEZVOUS_SIZE, .remote = region->remote);
	run(READ, pair, in, RENDEZVOUS_SIZE, .remote = region->remote);
	check_pattern(in, RENDEZVOUS_SIZE, 1);
	run(FETCH_ADD, pair, &word, 8, .remote = region->remote, .result = in);
	start(RECEIVE, pair.a, ANY, in, RENDEZVOUS_SIZE);
	run(SEND, back, out, RENDEZVOUS_SIZE);
	await(pair.a->receive_cq, NULL);
	for (int i = 0; i < 20; i++)
		post(fi_tinject(third.a->ep, &word, 8, third.to_b, 1));
	pair_settle(&third);
	check_equal(fi_inject(pair.a->ep, &sent, 8, pair.to_b), -FI_EAGAIN);

	for (uint64_t i = 0; i < sent; i++) {
		start(RECEIVE, pair.b, ANY, &word, 8);
		await(pair.b->receive_cq, NULL);
		check_equal(word, i);
	}
	pair_settle(&pair);
}
