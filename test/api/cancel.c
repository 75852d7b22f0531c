/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* fi_cancel() of sends and accesses, and of one receive among very many. */
#include "trouble.h"

#define MANY 100000

static void cancel(struct node *node, uintptr_t context)
{
	check_ok(fi_cancel(&node->ep->fid, CONTEXT(context)));
}

api_test(cancel, what_waits_for_a_connection_ends_at_once_and_the_rest_goes_on)
{
	static const enum transfer_kind kinds[] = {SEND, TAGGED_SEND, WRITE, READ, ADD};
	struct pair pair =
		pair_join(node_open(NULL), node_open(&(struct options){.disabled = true}));
	struct region *region = region_new(pair.b, 8);
	uint64_t word = 1, last = 2;

	for (size_t i = 0; i < COUNT_OF(kinds); i++)
		start(kinds[i], pair.a, pair.to_b, &word, 8, .remote = region->remote,
		      .context = CONTEXT(i + 1));
	start(SEND, pair.a, pair.to_b, &last, 8, .context = CONTEXT(9));
	for (size_t i = COUNT_OF(kinds); i; i--) {
		cancel(pair.a, i);
		await_error(pair.a->send_cq, CONTEXT(i), FI_ECANCELED);
	}
	check_ok(fi_enable(pair.b->ep));
	await(pair.a->send_cq, CONTEXT(9));
	start(RECEIVE, pair.b, ANY, &word, 8);
	await(pair.b->receive_cq, NULL);
	check_equal(word, last);
	check_filled(region->memory, 8, 0);
	check_quiet(pair.a->send_cq);
}

api_test(cancel, a_rendezvous_that_no_receive_has_taken_is_withdrawn)
{
	struct pair pair = pair_open(NULL);
	uint8_t *in = buffer_new(RENDEZVOUS_SIZE);

	for (int i = 1; i <= 3; i++)
		start(TAGGED_SEND, pair.a, pair.to_b, buffer_patterned(RENDEZVOUS_SIZE, i),
		      RENDEZVOUS_SIZE, .tag = i, .context = CONTEXT(i));
	await_arrival(pair.b, ANY, 3);
	await_peek(pair.b, ANY, 2, FI_CLAIM, in);
	cancel(pair.a, 2);
	cancel(pair.a, 1);
	await_error(pair.a->send_cq, CONTEXT(1), FI_ECANCELED);

	/* The claimed one is as good as received. */
	for (int i = 2; i <= 3; i++) {
		start(TAGGED_RECEIVE, pair.b, ANY, in, RENDEZVOUS_SIZE, .ignore = ANY_TAG,
		      .context = in, .flags = i == 2 ? FI_CLAIM : 0);
		check_equal(await(pair.b->receive_cq, in).tag, i);
		check_pattern(in, RENDEZVOUS_SIZE, i);
		await(pair.a->send_cq, CONTEXT(i));
	}
}

api_test(cancel, what_a_dying_peer_leaves_unanswered_ends_as_cancelled)
{
	trouble_begin();

	struct node *node = node_open(NULL);
	struct server server = server_meet(process_start(serve, 0), node);
	uint8_t *bytes = buffer_new(RENDEZVOUS_SIZE);

	check_ok(server_echo(&server, 8, 1));
	process_stop(server.process);
	start(TAGGED_SEND, node, server.address, bytes, RENDEZVOUS_SIZE, .tag = 0xdead,
	      .context = CONTEXT(1));
	start(ADD, node, server.address, bytes, 8, .remote = server.remote, .context = CONTEXT(1));
	cancel(node, 1);
	cancel(node, 1);
	process_kill(server.process);
	await_error(node->send_cq, CONTEXT(1), FI_ECANCELED);
	await_error(node->send_cq, CONTEXT(1), FI_ECANCELED);
}

api_test(cancel, each_of_very_many_receives_is_found_between_posts_and_arrivals)
{
	struct pair pair = pair_open(NULL);
	size_t count = rounds_of(MANY, MANY / 20, MANY, MANY);

	for (size_t i = 1; i <= count; i++)
		check_ok(fi_trecv(pair.b->ep, NULL, 0, NULL, ANY, i, 0, CONTEXT(i)));
	for (size_t i = count; i > 1; i--) {
		cancel(pair.b, i);
		await_error(pair.b->receive_cq, CONTEXT(i), FI_ECANCELED);
	}
	post(fi_tinject(pair.a->ep, NULL, 0, pair.to_b, 1));
	await(pair.b->receive_cq, CONTEXT(1));
	cancel(pair.b, 1);
	check_quiet(pair.b->receive_cq);
}
