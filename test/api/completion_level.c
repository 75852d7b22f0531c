/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* What a completion promises, when there is one at all, and what closing an endpoint keeps. */
#include "transfer.h"

api_test(completion, selective_queues_report_only_what_is_asked_for_and_errors)
{
	struct pair pair = pair_open(&(struct options){.selective = true, .counters = true});
	struct region *region = region_new(pair.b, LARGEST_SIZE);
	char *out = buffer_patterned(LARGEST_SIZE, 1), *in = buffer_new(LARGEST_SIZE);
	uint64_t rounds = 0;

	for_few_sizes (size) {
		check_ok(fi_recv(pair.b->ep, in, size, NULL, ANY, in));
		check_ok(fi_send(pair.a->ep, out, size, NULL, pair.to_b, out));
		start(WRITE, pair.a, pair.to_b, out, size, .remote = region->remote);
		rounds++;
		await_count(pair.a->counters[WRITES], rounds);
		await_count(pair.a->counters[SENDS], 2 * rounds - 1);
		await_count(pair.b->counters[RECEIVES], 2 * rounds - 1);
		check_pattern(in, size, 1);
		pair_settle(&pair);
	}
	run(READ, pair, in, 8, .remote = region->remote, .flags = FI_COMPLETION);
	run_failing(OUT_OF_RANGE, READ, pair, in, 8, .remote = region->remote,
		    .offset = LARGEST_SIZE);
	check_ok(fi_recv(pair.b->ep, in, 1, NULL, ANY, in));
	check_ok(fi_send(pair.a->ep, out, 2, NULL, pair.to_b, out));
	await_error(pair.b->receive_cq, in, FI_ETRUNC);
	check_quiet(pair.a->send_cq);
}

api_test(completion, default_flags_apply_to_the_calls_that_take_none)
{
	struct pair pair =
		pair_open(&(struct options){.selective = true, .send_flags = FI_COMPLETION});
	uint64_t word = 0;

	check_ok(fi_send(pair.a->ep, &word, sizeof(word), NULL, pair.to_b, &word));
	await(pair.a->send_cq, &word);
	start(SEND, pair.a, pair.to_b, &word, sizeof(word));
	check_ok(fi_inject(pair.a->ep, &word, sizeof(word), pair.to_b));
	pair_settle(&pair);
}

api_test(completion, a_batch_with_more_arrives_even_if_no_last_call_comes)
{
	struct pair pair = pair_open(NULL);
	uint64_t out[40], in[40];

	for (int ended = 0; ended < 2; ended++) {
		for (size_t i = 0; i < COUNT_OF(out); i++) {
			uint64_t flags = ended && i + 1 == COUNT_OF(out) ? 0 : FI_MORE;

			out[i] = i + ended;
			start(RECEIVE, pair.b, ANY, &in[i], sizeof(in[i]), .flags = flags);
			start(SEND, pair.a, pair.to_b, &out[i], sizeof(out[i]), .flags = flags);
		}
		await_many(pair.b->receive_cq, COUNT_OF(in));
		await_many(pair.a->send_cq, COUNT_OF(out));
		check_ok(memcmp(in, out, sizeof(in)));
	}
}

api_test(completion, an_inject_complete_buffer_is_not_read_again)
{
	struct pair pair = pair_open(NULL);
	struct region *region = region_new(pair.b, LARGEST_SIZE);
	char *out = buffer_new(LARGEST_SIZE), *in = buffer_new(LARGEST_SIZE);

	pair.b->options.unpolled = true;
	for_few_sizes (size) {
		in_case("%zu bytes", size);
		start(RECEIVE, pair.b, ANY, in, size);
		pattern_fill(out, size, size);
		run(SEND, pair, out, size, .flags = FI_INJECT_COMPLETE);
		pattern_fill(out, size, size + 1);
		run(WRITE, pair, out, size, .flags = FI_INJECT_COMPLETE, .remote = region->remote);
		memset(out, 0, size);
		await(pair.b->receive_cq, NULL);
		check_pattern(in, size, size);
		run(READ, pair, in, size, .remote = region->remote, .flags = FI_FENCE);
		check_pattern(in, size, size + 1);
	}
}

api_test(completion, delivery_complete_data_is_in_the_posted_buffer)
{
	struct pair pair = pair_open(NULL);

	pair.b->options.unpolled = true;
	for_few_sizes (size) {
		char *in = buffer_new(size);

		in_case("%zu bytes", size);
		start(RECEIVE, pair.b, ANY, in, size);
		run(SEND, pair, buffer_patterned(size, 1), size, .flags = FI_DELIVERY_COMPLETE);
		check_pattern(in, size, 1);
	}
	/* Delivery does not wait for a match. */
	run(SEND, pair, "early", 5, .flags = FI_DELIVERY_COMPLETE);
}

static void receive_two_words(struct process *parent, long unused)
{
	struct node *node = node_open(NULL);
	uint64_t words[2];

	process_connect(parent, node);
	for (int i = 0; i < 2; i++)
		start(RECEIVE, node, ANY, &words[i], sizeof(words[i]));
	await_many(node->receive_cq, 2);
	process_meet(parent);
}

api_test(completion, delivery_to_a_stopped_process_is_not_complete)
{
	struct process *child = process_start(receive_two_words, 0);
	struct pair pair = {.a = node_open(&(struct options){.send_flags = FI_DELIVERY_COMPLETE})};
	uint64_t word = 0;
	double end;

	pair.to_b = process_connect(child, pair.a);
	run(SEND, pair, &word, sizeof(word), .flags = FI_DELIVERY_COMPLETE);
	process_stop(child);
	check_ok(fi_send(pair.a->ep, &word, sizeof(word), NULL, pair.to_b, &word));
	end = wall_seconds() + 0.1;
	wait_until(wall_seconds() > end);
	check_quiet(pair.a->send_cq);
	process_resume(child);
	await(pair.a->send_cq, &word);
	process_meet(child);
	process_join(child);
}

#define BURST 300
#define BURST_SIZE(index) ((size_t)(index)*37 % 4096)

static void send_and_stay(struct process *parent, long unused)
{
	struct node *node = node_open(NULL);
	fi_addr_t peer = process_connect(parent, node);

	for (int i = 0; i < BURST; i++)
		start(TAGGED_SEND, node, peer, buffer_patterned(BURST_SIZE(i), i), BURST_SIZE(i),
		      .tag = i, .flags = FI_TRANSMIT_COMPLETE);
	await_many(node->send_cq, BURST);
	process_meet(parent);
	process_meet(parent);
}

static void receive_burst(struct node *node)
{
	char in[4096];

	for (int i = 0; i < BURST; i++) {
		in_case("message %d", i);
		start(TAGGED_RECEIVE, node, ANY, in, sizeof(in), .ignore = ANY_TAG);
		check_equal(await(node->receive_cq, NULL).tag, i);
		check_pattern(in, BURST_SIZE(i), i);
	}
}

api_test(completion, transmit_complete_messages_outlive_their_killed_sender)
{
	struct process *child = process_start(send_and_stay, 0);
	struct node *node = node_open(&(struct options){.unpolled = true});

	process_connect(child, node);
	process_meet(child);
	process_kill(child);
	receive_burst(node);
}

/* Without polling: the endpoint may not even be connected when it is closed. */
static void inject_burst(struct node *node, fi_addr_t peer)
{
	char out[4096];

	for (int i = 0; i < BURST; i++) {
		pattern_fill(out, BURST_SIZE(i), i);
		check_ok(fi_tinject(node->ep, out, BURST_SIZE(i), peer, i));
	}
}

static void inject_and_leave(struct process *parent, long unused)
{
	struct node *node = node_open(NULL);

	inject_burst(node, process_connect(parent, node));
}

api_test(closing, a_process_that_injects_and_leaves_is_heard)
{
	struct process *child;
	struct node *node;

	setenv("FI_WEFT_LINGER", "120s", 1);
	child = process_start(inject_and_leave, 0);
	node = node_open(&(struct options){.unpolled = true});
	process_connect(child, node);
	process_join(child);
	receive_burst(node);
}

api_test(closing, what_was_injected_or_reported_is_delivered)
{
	setenv("FI_WEFT_LINGER", "120s", 1);
	for (int manual = 0; manual < 2; manual++) {
		struct pair pair = pair_open(&(struct options){
			.progress = manual ? FI_PROGRESS_MANUAL : FI_PROGRESS_AUTO});
		struct region *region = region_new(pair.b, 4096);
		char *out = buffer_patterned(12000, 1), *in = buffer_new(12000);

		start(RECEIVE, pair.b, ANY, in, 12000);
		run(SEND, pair, out, 12000);
		inject_burst(pair.a, pair.to_b);
		check_ok(fi_inject_write(pair.a->ep, out, 4096, pair.to_b, region->remote.address,
					 region->remote.key));
		node_close(pair.a);
		await(pair.b->receive_cq, NULL);
		check_pattern(in, 12000, 1);
		receive_burst(pair.b);
		wait_until(landed(region->memory, out, 4096));
	}
}

api_test(closing, unfinished_operations_are_dropped_without_a_word)
{
	struct pair pair = pair_open(NULL);
	char *buffer = buffer_new(LARGEST_SIZE);

	pair_settle(&pair);
	start(RECEIVE, pair.a, ANY, buffer, 8);
	start(TAGGED_RECEIVE, pair.a, pair.to_b, buffer, 8, .tag = 2);
	start(TAGGED_SEND, pair.a, pair.to_b, buffer, LARGEST_SIZE, .tag = 1);
	start(TAGGED_SEND, pair.b, pair.to_a, buffer, LARGEST_SIZE, .tag = 1);
	await_arrival(pair.b, ANY, 1);
	await_arrival(pair.a, ANY, 1);
	check_ok(fi_close(&pair.a->ep->fid));
	pair.a->ep = NULL;
	check_quiet(pair.a->send_cq);
	check_quiet(pair.a->receive_cq);
	check(await_any(pair.b->send_cq).error);
}
