/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Counters: their arithmetic, their waits, and that they count each operation exactly once. */
#include "transfer.h"

#include <unistd.h>

static struct fid_cntr *counter_new(struct node *node)
{
	struct fi_cntr_attr attributes = {.events = FI_CNTR_EVENTS_COMP,
					  .wait_obj = FI_WAIT_UNSPEC};
	struct fid_cntr *counter;

	check_ok(fi_cntr_open(node->domain, &attributes, &counter, NULL));
	return counter;
}

static struct fid_cntr *idle_counter(void)
{
	return node_open(&(struct options){.counters = true, .threading = FI_THREAD_SAFE})
		->counters[SENDS];
}

api_test(counter, values_and_errors_are_added_and_set_apart)
{
	struct fid_cntr *counter = idle_counter();

	check_equal(fi_cntr_read(counter), 0);
	check_ok(fi_cntr_add(counter, 1ULL << 40));
	check_ok(fi_cntr_add(counter, 2));
	check_ok(fi_cntr_adderr(counter, 3));
	check_ok(fi_cntr_adderr(counter, 4));
	check_equal(fi_cntr_read(counter), (1ULL << 40) + 2);
	check_equal(fi_cntr_readerr(counter), 7);
	check_ok(fi_cntr_set(counter, 5));
	check_equal(fi_cntr_readerr(counter), 7);
	check_ok(fi_cntr_seterr(counter, 1));
	check_equal(fi_cntr_read(counter), 5);
	check_equal(fi_cntr_readerr(counter), 1);
}

api_test(counter, a_wait_sleeps_until_its_time_is_up)
{
	struct fid_cntr *counter = idle_counter();
	double end = wall_seconds() + PATIENCE_MS / 1000.0, used;

	check_ok(fi_cntr_set(counter, 5));
	check_ok(fi_cntr_wait(counter, 5, 0));
	check_ok(fi_cntr_wait(counter, 4, -1));
	check_equal(fi_cntr_wait(counter, 6, 0), -FI_ETIMEDOUT);
	do {
		double began = wall_seconds();

		check(began < end);
		used = cpu_seconds();
		check_equal(fi_cntr_wait(counter, 6, 200), -FI_ETIMEDOUT);
		used = cpu_seconds() - used;
		check(wall_seconds() - began >= 0.199);
	} while (used > 0.02);
}

api_test(counter, a_wait_fails_until_an_earlier_error_has_been_read)
{
	struct pair pair = pair_open(&(struct options){.counters = true});
	struct fid_cntr *counter = pair.a->counters[WRITES];

	run_failing(FI_ENOKEY, WRITE, pair, "stray", 5, .remote = {0, 99});
	check_equal(fi_cntr_wait(counter, 1, -1), -FI_EAVAIL);
	check_equal(fi_cntr_wait(counter, 1, -1), -FI_EAVAIL);
	check_equal(fi_cntr_readerr(counter), 1);
	check_equal(fi_cntr_wait(counter, 1, 1), -FI_ETIMEDOUT);

	start(WRITE, pair.a, pair.to_b, "stray", 5, .remote = {0, 99});
	check_equal(fi_cntr_wait(counter, 1, -1), -FI_EAVAIL);
	check_equal(fi_cntr_readerr(counter), 2);
	check_equal(fi_cntr_read(counter), 0);
}

#define THREADS 4
#define TURNS 200

static void take_turns(void *counter, size_t index)
{
	for (uint64_t turn = index; turn < THREADS * TURNS; turn += THREADS) {
		check_ok(fi_cntr_wait(counter, turn, PATIENCE_MS));
		check_ok(turn % 3 ? fi_cntr_add(counter, 1) : fi_cntr_set(counter, turn + 1));
	}
}

static void add_at_once(void *counter, size_t index)
{
	for (int i = 0; i < 20000; i++)
		check_ok(fi_cntr_add(counter, 1));
}

static void wait_for_an_error(void *counter, size_t index)
{
	if (index) {
		check_equal(fi_cntr_wait(counter, UINT64_MAX, PATIENCE_MS), -FI_EAVAIL);
	} else {
		usleep(20000);
		check_ok(fi_cntr_adderr(counter, 1));
	}
}

api_test(counter, threads_wake_each_other_and_lose_no_count)
{
	struct fid_cntr *counter = idle_counter();

	threads_run(THREADS, take_turns, counter);
	threads_run(THREADS, add_at_once, counter);
	check_equal(fi_cntr_read(counter), THREADS * (TURNS + 20000));
	threads_run(THREADS, wait_for_an_error, counter);
}

static void check_counts(struct node *node, const uint64_t expected[COUNTER_KINDS])
{
	for (int kind = 0; kind < COUNTER_KINDS; kind++) {
		in_case("mode %d, counter %d", node->options.mode, kind);
		check_ok(fi_cntr_wait(node->counters[kind], expected[kind], PATIENCE_MS));
		check_equal(fi_cntr_read(node->counters[kind]), expected[kind]);
		check_equal(fi_cntr_readerr(node->counters[kind]), 0);
	}
}

api_test(counter, each_operation_counts_once_on_each_side_without_any_queue)
{
	for_each_mode (mode) {
		struct pair pair = pair_open(&(struct options){
			.mode = mode, .counters = true, .no_cq = true, .extra_caps = FI_RMA_EVENT});
		struct region *region = region_new(pair.b, 2 * LARGEST_SIZE + 64);
		struct remote words = {region->remote.address + 2 * MIB + 8 * KIB + 8,
				       region->remote.key};
		char *out = buffer_new(LARGEST_SIZE);
		uint64_t n = few_size_count, old;

		for_few_sizes (size) {
			start(RECEIVE, pair.b, ANY, buffer_new(size), size);
			start(SEND, pair.a, pair.to_b, out, size);
			start(WRITE, pair.a, pair.to_b, out, size, .remote = region->remote);
			start(READ, pair.a, pair.to_b, buffer_new(size), size,
			      .remote = region->remote, .offset = LARGEST_SIZE);
		}
		start(TAGGED_RECEIVE, pair.b, ANY, NULL, 0, .tag = 1);
		check_ok(fi_tinject(pair.a->ep, NULL, 0, pair.to_b, 1));
		check_ok(fi_inject_write(pair.a->ep, out, 8, pair.to_b, words.address + 8,
					 words.key));
		check_ok(fi_inject_atomic(pair.a->ep, out, 1, pair.to_b, words.address, words.key,
					  FI_UINT64, FI_SUM));
		start(FETCH_ADD, pair.a, pair.to_b, out, 8, .remote = words, .result = &old);
		check_counts(pair.a, (uint64_t[]){n + 1, 0, n + 1, n + 2, 0, 0});
		check_counts(pair.b, (uint64_t[]){0, n + 1, 0, 0, n + 1, n + 2});
		fixture_reset();
	}
}

api_test(counter, it_has_moved_when_the_entry_can_be_read)
{
	struct pair pair = pair_open(&(struct options){.counters = true});
	char *out = buffer_new(LARGEST_SIZE), *in = buffer_new(LARGEST_SIZE);
	uint64_t count = 0;

	for_few_sizes (size) {
		start(RECEIVE, pair.b, ANY, in, size);
		run(SEND, pair, out, size);
		check_equal(fi_cntr_read(pair.a->counters[SENDS]), ++count);
		await(pair.b->receive_cq, NULL);
		check_equal(fi_cntr_read(pair.b->counters[RECEIVES]), count);
	}
	start(RECEIVE, pair.b, ANY, in, 1);
	run(SEND, pair, out, 2);
	await_error(pair.b->receive_cq, NULL, FI_ETRUNC);
	check_equal(fi_cntr_readerr(pair.b->counters[RECEIVES]), 1);
	check_equal(fi_cntr_read(pair.b->counters[RECEIVES]), count);
}

api_test(counter, one_bound_to_a_region_counts_what_has_landed_there)
{
	for_each_mode (mode) {
		struct pair pair =
			pair_open(&(struct options){.mode = mode, .extra_caps = FI_RMA_EVENT});
		struct region *counted = region_new(pair.b, LARGEST_SIZE),
			      *other = region_new(pair.b, 8);
		struct fid_cntr *counter = counter_new(pair.b);
		uint64_t count = 0, word = 1;

		check_ok(fi_mr_bind(counted->mr, &counter->fid, FI_REMOTE_WRITE));
		check_ok(fi_mr_enable(counted->mr));
		for_few_sizes (size) {
			start(WRITE, pair.a, pair.to_b, buffer_patterned(size, size), size,
			      .remote = counted->remote);
			check_ok(fi_cntr_wait(counter, ++count, PATIENCE_MS));
			check_pattern(counted->memory, size, size);
			await(pair.a->send_cq, NULL);
		}
		run(ADD, pair, &word, 8, .remote = counted->remote);
		run(FETCH_ADD, pair, &word, 8, .remote = counted->remote, .result = buffer_new(8));
		run(READ, pair, &word, 8, .remote = counted->remote);
		run(ATOMIC_READ, pair, &word, 8, .remote = counted->remote);
		run(WRITE, pair, &word, 8, .remote = other->remote);
		run_failing(OUT_OF_RANGE, WRITE, pair, &word, 8, .remote = counted->remote,
			    .offset = LARGEST_SIZE);
		check_equal(fi_cntr_read(counter), count + 2);
		check_equal(fi_close(&counter->fid), -FI_EBUSY);
		region_close(counted);
		check_ok(fi_close(&counter->fid));
	}
}
