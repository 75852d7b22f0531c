/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* TCP stands in for verbs only where that cannot reach a peer, and never without a word. */
#include <errno.h>
#include <stdatomic.h>
#include <stdio.h>
#include <sys/mman.h>
#include <unistd.h>

#include <rdma/fi_ext_weft.h>
#include <rdma/rdma_cma.h>

#include "trouble.h"

static int captured, original;

static void fallback_begin(void)
{
	if (!on_verbs())
		cr_skip_test("it takes an RDMA device to have a choice of networks");
	trouble_begin();
	unsetenv("FI_LOG_LEVEL");
	setenv("FI_WEFT_LINKS", "verbs,tcp", 1);
}

static void capture_errors(void)
{
	captured = memfd_create("errors", MFD_CLOEXEC);
	original = dup(STDERR_FILENO);
	check(dup2(captured, STDERR_FILENO) >= 0);
}

/* Standard error has had one line of weft's, with that text; or none, for NULL. */
static void check_errors(const char *reason)
{
	char text[2000] = "";

	check(dup2(original, STDERR_FILENO) >= 0 &&
	      pread(captured, text, sizeof(text) - 1, 0) >= 0);
	close(captured);
	close(original);
	in_case("%s", text);

	const char *line = strstr(text, "weft: ");

	if (!reason)
		check(!line);
	else
		check(line && strstr(line, "falling back to tcp") && strstr(line, reason) &&
		      !strstr(line + 1, "weft: "));
}

static void count_link(const struct fi_weft_statistics *row, void *counts)
{
	((int *)counts)[row->link] += row->peer_name != NULL;
}

static int count_peers(struct node *node, enum fi_weft_link link)
{
	struct fi_weft_statistics_ops *statistics;
	int counts[FI_WEFT_LINK_TCP + 1] = {0};

	check_ok(fi_open_ops(&node->fabric->fid, FI_WEFT_STATISTICS_OPS, 0, (void **)&statistics,
			     NULL));
	check_ok(statistics->read(count_link, counts));
	return counts[link];
}

static struct process *start_server(const char *links)
{
	setenv("FI_WEFT_LINKS", links, 1);
	return process_start(serve, 0);
}

api_test(fallback, one_endpoint_takes_the_best_link_to_each_peer_and_says_so_once)
{
	fallback_begin();

	struct process *children[] = {start_server("tcp"), start_server("tcp"),
				      start_server("verbs,tcp"), start_server("shm,verbs,tcp")};
	struct node *node = node_open(NULL);
	struct server servers[COUNT_OF(children)];

	capture_errors();
	for (size_t i = 0; i < COUNT_OF(children); i++) {
		servers[i] = server_meet(children[i], node);
		check_ok(server_echo(&servers[i], RENDEZVOUS_SIZE, i));
	}
	check_errors("the peer does not listen on it");
	check_equal(count_peers(node, FI_WEFT_LINK_SHM), 1);
	check_equal(count_peers(node, FI_WEFT_LINK_VERBS), 1);
	check_equal(count_peers(node, FI_WEFT_LINK_TCP), 2);
}

static atomic_int losses;
static atomic_bool unreachable;
static int (*real_connect)(struct rdma_cm_id *id, struct rdma_conn_param *parameters);

static int lose_request(struct rdma_cm_id *id, struct rdma_conn_param *parameters)
{
	if (unreachable) {
		errno = ENETUNREACH;
		return -1;
	}
	return losses-- > 0 ? 0 : real_connect(id, parameters);
}

static void lose_requests(int count)
{
	losses = count;
	real_connect = undiverted("rdma_connect");
	divert("rdma_connect", lose_request);
}

api_test(fallback, two_lost_requests_do_not_cost_a_session_its_adapter)
{
	fallback_begin();
	lose_requests(2);

	struct pair pair = pair_open(NULL);

	pair_settle(&pair);
	check_equal(count_peers(pair.a, FI_WEFT_LINK_VERBS), 2);
}

api_test(fallback, a_fabric_that_swallows_requests_is_passed_over)
{
	fallback_begin();
	lose_requests(1000);

	struct pair pair = pair_open(NULL);

	capture_errors();
	pair_settle(&pair);
	check_errors("verbs is of no use");
	check_equal(count_peers(pair.a, FI_WEFT_LINK_TCP), 2);
}

/* A refused write breaks the queue pair under a rendezvous, a write, a read and an atomic. */
static void break_under_traffic(struct pair pair, struct region *region, uint64_t round)
{
	struct region *doomed = region_new(pair.b, 8);
	struct remote closed = doomed->remote;
	size_t size = RENDEZVOUS_SIZE;
	uint8_t *out = buffer_patterned(size, round), *in = buffer_new(size),
		*got = buffer_new(size);
	uint64_t one = 1, before = UINT64_MAX;
	size_t failures = 0;

	region_close(doomed);
	pattern_fill(region->memory + size, size, ~round);
	start(RECEIVE, pair.b, ANY, in, size);
	start(WRITE, pair.a, pair.to_b, &one, 8, .remote = closed);
	start(SEND, pair.a, pair.to_b, out, size);
	start(WRITE, pair.a, pair.to_b, out, size, .remote = region->remote);
	start(READ, pair.a, pair.to_b, got, size, .remote = region->remote, .offset = size);
	start(FETCH_ADD, pair.a, pair.to_b, &one, 8, .remote = region->remote, .offset = 2 * size,
	      .result = &before);
	for (int i = 0; i < 5; i++)
		failures += await_any(pair.a->send_cq).error != 0;
	await(pair.b->receive_cq, NULL);
	check_equal(failures, 1);
	check_equal(before, round);
	check_pattern(in, size, round);
	check_pattern(region->memory, size, round);
	check_pattern(got, size, ~round);
}

static bool both_are_on(struct pair pair, enum fi_weft_link link)
{
	pair_settle(&pair);
	return count_peers(pair.a, link) == 2;
}

api_test(fallback, a_session_moves_to_tcp_and_back_and_loses_nothing)
{
	fallback_begin();
	lose_requests(0);

	struct pair pair = pair_open(NULL);
	struct region *region = region_new(pair.b, 2 * RENDEZVOUS_SIZE + 8);

	wait_until(both_are_on(pair, FI_WEFT_LINK_VERBS));
	pair_settle(&(struct pair){pair.b, pair.a, pair.to_b, pair.to_a});
	poll_for(0.2);
	capture_errors();
	for (uint64_t round = 0; round < 2; round++) {
		unreachable = true;
		break_under_traffic(pair, region, round);
		wait_until(both_are_on(pair, FI_WEFT_LINK_TCP));
		unreachable = false;
		wait_until(both_are_on(pair, FI_WEFT_LINK_VERBS));
	}
	check_errors("no rail to it works");
}

/* It wakes while the dial is on TCP. */
api_test(fallback, a_peer_that_was_only_stopped_is_reached_on_verbs)
{
	fallback_begin();

	struct process *child = process_start(serve, 0);
	struct node *node = node_open(NULL);
	struct server server = server_meet(child, node);

	capture_errors();
	process_stop(child);
	start(SEND, node, server.address, NULL, 0);
	poll_for(3);
	process_resume(child);
	await(node->send_cq, NULL);
	check_errors(NULL);
	check_equal(count_peers(node, FI_WEFT_LINK_VERBS), 1);
}

api_test(fallback, a_domain_beside_the_adapter_is_told_of_it)
{
	fallback_begin();
	setenv("WEFT_TEST_ADDRESS", "127.0.0.1", 1);

	struct pair pair = pair_open(NULL);

	capture_errors();
	pair_settle(&pair);
	check_errors("this host has an RDMA port");
}
