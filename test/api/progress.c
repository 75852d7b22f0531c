/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Who moves the data: the caller, its threads, or the provider while nobody calls. */
#include "transfer.h"

#include <stdatomic.h>
#include <sys/resource.h>
#include <unistd.h>

static void serve_unattended(enum fi_progress progress, enum fi_threading threading)
{
	struct node *target = node_open(
		&(struct options){.progress = progress, .threading = threading, .unpolled = true});
	struct pair pair = pair_join(node_open(NULL), target);
	struct region *region = region_new(target, LARGEST_SIZE);
	char *out = buffer_patterned(LARGEST_SIZE, 1), *in = buffer_new(LARGEST_SIZE);

	in_case("progress %d, threading %d", progress, threading);
	start(RECEIVE, target, ANY, in, LARGEST_SIZE);
	run(SEND, pair, out, LARGEST_SIZE, .flags = FI_DELIVERY_COMPLETE);
	check_pattern(in, LARGEST_SIZE, 1);
	run(WRITE, pair, out, LARGEST_SIZE, .remote = region->remote);
	check_pattern(region->memory, LARGEST_SIZE, 1);

	/* Its own sends go on too, after it has polled for a while and stopped again. */
	await(target->receive_cq, NULL);
	in = buffer_new(LARGEST_SIZE);
	start(SEND, target, pair.to_a, out, LARGEST_SIZE);
	for (int i = 0; i < 200; i++)
		start(TAGGED_SEND, target, pair.to_a, out, 1000, .tag = i, .flags = FI_MORE);
	await_arrival(pair.a, ANY, 199);
	start(RECEIVE, pair.a, ANY, in, LARGEST_SIZE);
	await(pair.a->receive_cq, NULL);
	check_pattern(in, LARGEST_SIZE, 1);
	await_many(target->send_cq, 201);
	fixture_reset();
}

api_test(progress, an_endpoint_that_nobody_polls_serves_its_peers)
{
	serve_unattended(FI_PROGRESS_UNSPEC, FI_THREAD_UNSPEC);
	serve_unattended(FI_PROGRESS_AUTO, FI_THREAD_DOMAIN);
	serve_unattended(FI_PROGRESS_MANUAL, FI_THREAD_DOMAIN);
}

api_test(progress, under_manual_progress_polling_moves_everything)
{
	struct pair pair = pair_open(
		&(struct options){.progress = FI_PROGRESS_MANUAL, .threading = FI_THREAD_DOMAIN});
	struct region *region = region_new(pair.b, LARGEST_SIZE);

	check_equal(pair.a->info->domain_attr->data_progress, FI_PROGRESS_MANUAL);
	for_few_sizes (size) {
		char *out = buffer_patterned(size, size), *in = buffer_new(size);

		start(RECEIVE, pair.b, ANY, in, size);
		run(SEND, pair, out, size);
		await(pair.b->receive_cq, NULL);
		run(WRITE, pair, in, size, .remote = region->remote);
		check_pattern(region->memory, size, size);
	}
}

/* Sleeps once, and tells whether the rest of the process did too. */
static bool sleeps_soundly(void)
{
	double used = cpu_seconds();
	struct rusage before, after;

	getrusage(RUSAGE_SELF, &before);
	usleep(300000);
	getrusage(RUSAGE_SELF, &after);
	/* This thread wakes once, and one of ThreadSanitizer's every 100 ms. */
	return after.ru_nvcsw - before.ru_nvcsw <= 5 && cpu_seconds() - used < 0.015;
}

static void work_then_idle(struct process *parent, long unused)
{
	struct pair pair = pair_open(NULL);
	struct pair manual = pair_open(&(struct options){.progress = FI_PROGRESS_MANUAL});
	char *buffer = buffer_new(MIB);
	double end = wall_seconds() + PATIENCE_MS / 2000.0;

	pair_settle(&manual);
	run(WRITE, pair, buffer, MIB, .remote = region_new(pair.b, MIB)->remote);
	start(RECEIVE, pair.b, ANY, buffer, MIB);
	while (!sleeps_soundly())
		check(wall_seconds() < end);
}

api_test(progress, an_idle_process_falls_asleep)
{
	process_join(process_start(work_then_idle, 0));
}

#define THREADS 4

static size_t rounds(void)
{
	return on_verbs() && !long_forms() ? 12 : 400;
}

static size_t size_of_round(size_t round)
{
	return few_sizes[round % (few_size_count - 1)];
}

/* Any thread may read any thread's entry, so a context is a flag for its reader to raise. */
static bool raised(struct fid_cq *cq, atomic_bool *flag)
{
	struct completion done;

	if (completion_take(cq, &done)) {
		check_ok(done.error);
		check(!atomic_exchange((atomic_bool *)done.context, true));
	}
	return *flag;
}

static void share_endpoints(void *argument, size_t index)
{
	const struct pair *pair = argument;
	struct node *from = index % 2 ? pair->a : pair->b, *to = index % 2 ? pair->b : pair->a;
	fi_addr_t peer = index % 2 ? pair->to_b : pair->to_a;
	char *out = malloc(LARGEST_SIZE), *in = malloc(LARGEST_SIZE);

	for (size_t round = 0; round < rounds(); round++) {
		size_t size = size_of_round(round + index);
		atomic_bool sent = false, received = false;

		pattern_fill(out, size, round * THREADS + index);
		start(TAGGED_SEND, from, peer, out, size, .tag = index, .context = &sent);
		start(TAGGED_RECEIVE, to, ANY, in, size, .tag = index, .context = &received);
		wait_until(raised(to->receive_cq, &received));
		wait_until(raised(from->send_cq, &sent));
		check_pattern(in, size, round * THREADS + index);
	}
	free(out);
	free(in);
}

api_test(threads, several_share_two_endpoints_and_their_queues)
{
	struct pair pair = pair_open(&(struct options){.threading = FI_THREAD_SAFE});

	threads_run(THREADS, share_endpoints, &pair);
	check_quiet(pair.a->receive_cq);
	check_quiet(pair.b->receive_cq);
}

struct ring {
	struct node *nodes[THREADS];
	fi_addr_t next[THREADS];
};

static void pass_round_the_ring(void *argument, size_t index)
{
	const struct ring *ring = argument;
	struct node *node = ring->nodes[index];
	char *out = malloc(LARGEST_SIZE), *in = malloc(LARGEST_SIZE);

	for (size_t round = 0; round < rounds(); round++) {
		size_t size = size_of_round(round);

		pattern_fill(out, size, round + (index + 1) % THREADS);
		start(SEND, node, ring->next[index], out, size);
		start(RECEIVE, node, ANY, in, size);
		await(node->receive_cq, NULL);
		await(node->send_cq, NULL);
		check_pattern(in, size, round + index);
		/* Long enough for the provider's thread to step in, and have to step out again. */
		if (round % 16 == index)
			usleep(3000);
	}
	free(out);
	free(in);
}

api_test(threads, each_has_a_domain_of_its_own)
{
	struct ring ring;

	for (int i = 0; i < THREADS; i++)
		ring.nodes[i] = node_open(&(struct options){.threading = FI_THREAD_DOMAIN});
	for (int i = 0; i < THREADS; i++)
		ring.next[i] = node_insert(ring.nodes[i], &ring.nodes[(i + 1) % THREADS]->name);
	threads_run(THREADS, pass_round_the_ring, &ring);
}

static void register_and_write(void *argument, size_t index)
{
	const struct pair *pair = argument;
	char *out = malloc(LARGEST_SIZE), *memory = malloc(LARGEST_SIZE);

	for (size_t round = 0; round < rounds() / 4; round++) {
		size_t size = size_of_round(round + index);
		atomic_bool written = false;
		struct fid_mr *mr;

		pattern_fill(out, size, round);
		check_ok(fi_mr_reg(pair->b->domain, memory, size, FI_REMOTE_WRITE, 0, index, 0, &mr,
				   NULL));
		start(WRITE, pair->a, pair->to_b, out, size, .remote = {0, index},
		      .context = &written);
		wait_until(raised(pair->a->send_cq, &written));
		check_ok(fi_close(&mr->fid));
		check_pattern(memory, size, round);
	}
	free(out);
	free(memory);
}

api_test(threads, regions_open_and_close_while_others_are_in_use)
{
	struct pair pair =
		pair_open(&(struct options){.threading = FI_THREAD_SAFE, .mode = SCALABLE});

	threads_run(THREADS, register_and_write, &pair);
}
