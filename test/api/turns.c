/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Peers that compete for queue pairs, or for the service thread: each of them gets its turn. */
#include <errno.h>
#include <infiniband/verbs.h>
#include <netinet/in.h>
#include <stdatomic.h>
#include <sys/epoll.h>
#include <unistd.h>

#include "../verbs-link/traits.h"
#include "trouble.h"

/* More than the profile "small" has queue pairs. */
#define PEERS_IN_PROCESS 37
#define ROUNDS 3
/* Enough that some win the tie between two dials, and some lose it. */
#define CALLERS 16
#define OWN_DIALS 512

static uint64_t word_of(uint64_t round, uint64_t peer)
{
	return round << 32 | peer;
}

/* In even rounds the hub speaks first, and in odd ones its peers do. They sleep while they wait. */
static void be_peers(struct process *hub, long first)
{
	struct node *nodes[PEERS_IN_PROCESS];
	fi_addr_t to_hub[PEERS_IN_PROCESS];
	struct fi_cq_tagged_entry entry;
	uint64_t word;

	for (size_t i = 0; i < PEERS_IN_PROCESS; i++) {
		nodes[i] = node_open(&(struct options){
			.neighbor = i ? nodes[0] : NULL, .wait = FI_WAIT_UNSPEC, .unpolled = true});
		to_hub[i] = process_connect(hub, nodes[i]);
	}
	for (uint64_t round = 0; round < ROUNDS; round++) {
		for (size_t i = 0; round % 2 && i < PEERS_IN_PROCESS; i++)
			post(fi_inject(nodes[i]->ep, &(uint64_t){word_of(round, first + i)},
				       sizeof(word), to_hub[i]));
		for (size_t i = 0; i < PEERS_IN_PROCESS; i++) {
			post(fi_recv(nodes[i]->ep, &word, sizeof(word), NULL, FI_ADDR_UNSPEC,
				     &word));
			check_equal(fi_cq_sread(nodes[i]->receive_cq, &entry, 1, NULL, PATIENCE_MS),
				    1);
			check_equal(word, word_of(round, first + i));
			if (round % 2 == 0)
				post(fi_inject(nodes[i]->ep, &word, sizeof(word), to_hub[i]));
		}
	}
	process_meet(hub);
}

static void hear_all(struct node *node, const fi_addr_t *peers, size_t count, uint64_t round)
{
	uint64_t word;

	for (size_t i = 0; i < count; i++) {
		post(fi_recv(node->ep, &word, sizeof(word), NULL, peers[i], &word));
		await(node->receive_cq, &word);
		check_equal(word, word_of(round, i));
	}
}

static void be_hub(struct process *parent, long processes)
{
	size_t count = processes * PEERS_IN_PROCESS;
	struct process *children[processes];
	fi_addr_t peers[count];
	struct node *node = node_open(NULL);

	for (size_t i = 0; i < count; i++) {
		if (i % PEERS_IN_PROCESS == 0)
			children[i / PEERS_IN_PROCESS] = process_start(be_peers, (long)i);
		peers[i] = process_connect(children[i / PEERS_IN_PROCESS], node);
	}
	for (uint64_t round = 0; round < ROUNDS; round++) {
		if (round % 2)
			hear_all(node, peers, count, round);
		for (size_t i = 0; i < count; i++)
			post(fi_inject(node->ep, &(uint64_t){word_of(round, i)}, sizeof(uint64_t),
				       peers[i]));
		if (round % 2 == 0)
			hear_all(node, peers, count, round);
	}
	check(find_census()->qps <= 32 && find_census()->qps_made > count);
	for (long i = 0; i < processes; i++)
		process_meet(children[i]);
	for (long i = 0; i < processes; i++)
		process_join(children[i]);
}

/* 259 peers with --long. */
api_test(turns, are_taken_by_more_peers_than_there_are_queue_pairs)
{
	run_under("small", be_hub, long_forms() ? 7 : 1);
}

static void only_listen(struct process *parent, long count)
{
	struct node *node = NULL;

	for (long i = 0; i < count; i++) {
		node = node_open(&(struct options){.neighbor = node});
		process_tell(parent, &node->name, sizeof(node->name));
	}
	process_meet(parent);
}

/* The silent peers take every queue pair twice over, each for the whole of its time-out. */
static void dial_behind_silent_peers(struct process *parent, long count)
{
	trouble_begin();

	struct process *silent = process_start(only_listen, count);
	struct process *children[] = {process_start(serve, 0), process_start(serve, 0)};
	fi_addr_t peers[count];

	setenv("FI_WEFT_TIMEOUT", "4s", 1);

	struct node *node = node_open(NULL);
	struct server retired = server_meet(children[0], node);
	struct server fresh = server_meet(children[1], node);
	size_t delivered = 0;

	server_reach(&retired);
	for (long i = 0; i < count; i++) {
		struct sockaddr_storage name;

		process_hear(silent, &name, sizeof(name));
		peers[i] = node_insert(node, &name);
	}
	process_stop(silent);
	for (long i = 0; i < count; i++)
		start(SEND, node, peers[i], NULL, 0, .flags = FI_DELIVERY_COMPLETE);
	wait_until(find_census()->qps_made > 32);
	start(SEND, node, retired.address, NULL, 0, .flags = FI_DELIVERY_COMPLETE,
	      .context = &retired);
	start(SEND, node, fresh.address, NULL, 0, .flags = FI_DELIVERY_COMPLETE, .context = &fresh);
	for (long i = 0; i < count + 2; i++) {
		struct completion done = await_any(node->send_cq);

		in_case("the %s peer", done.context == &fresh ? "new"
				       : done.context	      ? "retired"
							      : "silent");
		check_equal(done.error, done.context ? 0 : FI_ETIMEDOUT);
		delivered += !done.error;
	}
	check_equal(delivered, 2);
}

api_test(turns, a_wait_for_a_queue_pair_is_not_taken_for_the_peer_s_silence)
{
	run_under("small", dial_behind_silent_peers, 2L * PEERS_IN_PROCESS);
}

static atomic_bool service_is_held;
static useconds_t service_delay;

/* Only the service thread waits without a limit. */
static int wake_late(int set, struct epoll_event *events, int count, int timeout)
{
	int result = epoll_wait(set, events, count, timeout);

	if (timeout < 0) {
		do
			usleep(service_delay);
		while (service_is_held);
	}
	return result;
}

static void serve_slowly(struct process *parent, long unused)
{
	service_delay = 100000;
	divert("epoll_wait", wake_late);
	serve(parent, 0);
}

static struct ibv_qp *(*real_create_qp)(struct ibv_pd *, struct ibv_qp_init_attr *);
static struct ibv_cq *_Atomic favoured_cq;
static atomic_bool others_go_short;
static atomic_uint qps_made;

static struct ibv_qp *create_qp_for_one(struct ibv_pd *pd, struct ibv_qp_init_attr *attributes)
{
	if (!others_go_short) {
		favoured_cq = attributes->send_cq;
	} else if (attributes->send_cq != favoured_cq) {
		errno = ENOMEM;
		return NULL;
	}
	qps_made++;
	return real_create_qp(pd, attributes);
}

/* Has one send under way. Another follows when that has failed. */
static void keep_dialling(struct node *node, fi_addr_t address)
{
	struct completion failed;

	if (completion_take(node->send_cq, &failed))
		start(SEND, node, address, NULL, 0);
}

/* A second endpoint, which never gets a queue pair, has the first retire each within 10 ms. */
api_test(turns, last_until_a_slow_peer_has_moved_to_the_new_queue_pair)
{
	only_on_verbs();
	trouble_begin();

	struct process *child = process_start(serve_slowly, 0);

	real_create_qp = undiverted("ibv_create_qp");
	divert("ibv_create_qp", create_qp_for_one);

	struct node *node = node_open(NULL);
	struct node *rival = node_open(&(struct options){.neighbor = node});
	struct server server = server_meet(child, node);
	fi_addr_t address = node_insert(rival, &server.name);

	check_ok(server_echo(&server, 8, 1));
	others_go_short = true;
	start(SEND, rival, address, NULL, 0);
	for (qps_made = 0; qps_made < 10; poll_for(0.05)) {
		keep_dialling(rival, address);
		check_ok(server_echo(&server, 8, 2));
	}
	others_go_short = false;
	server_dismiss(&server);
}

static void open_callers(struct process *hub, struct node **nodes, fi_addr_t *to_hub, long count)
{
	for (long i = 0; i < count; i++) {
		nodes[i] = node_open(&(struct options){.neighbor = i ? nodes[0] : NULL});
		to_hub[i] = process_connect(hub, nodes[i]);
	}
}

static void send_from_each(struct node **nodes, const fi_addr_t *to_hub, int stride)
{
	for (int i = 0; i < CALLERS; i += stride)
		start(SEND, nodes[i], to_hub[i], NULL, 0, .flags = FI_DELIVERY_COMPLETE);
	for (int i = 0; i < CALLERS; i += stride)
		await(nodes[i]->send_cq, NULL);
}

/* Every other one has a session before the shortage begins. */
static void call_in_shortage(struct process *hub, long unused)
{
	struct node *nodes[CALLERS];
	fi_addr_t to_hub[CALLERS];

	open_callers(hub, nodes, to_hub, CALLERS);
	send_from_each(nodes, to_hub, 2);
	process_meet(hub);
	process_meet(hub);
	send_from_each(nodes, to_hub, 1);
	process_meet(hub);
}

/* The rival's dial to a stopped peer keeps a queue pair: with none, a shortage is an error. */
api_test(turns, a_peer_that_is_turned_away_for_want_of_a_queue_pair_is_not_silent)
{
	only_on_verbs();
	trouble_begin();

	struct process *child = process_start(call_in_shortage, 0);
	struct process *silent = process_start(only_listen, 1);
	struct sockaddr_storage name;
	fi_addr_t callers[CALLERS];

	setenv("FI_WEFT_TIMEOUT", "4s", 1);
	real_create_qp = undiverted("ibv_create_qp");
	divert("ibv_create_qp", create_qp_for_one);

	struct node *node = node_open(NULL);
	struct node *rival = node_open(&(struct options){.neighbor = node});

	for (int i = 0; i < CALLERS; i++)
		callers[i] = process_connect(child, node);
	process_meet(child);
	process_hear(silent, &name, sizeof(name));
	process_stop(silent);

	fi_addr_t address = node_insert(rival, &name);

	qps_made = 0;
	start(SEND, rival, address, NULL, 0);
	wait_until(qps_made);
	others_go_short = true;
	for (int i = 1; i < CALLERS; i += 2)
		start(SEND, node, callers[i], NULL, 0, .flags = FI_DELIVERY_COMPLETE);
	/* Meanwhile the others are retired. */
	poll_for(1);
	for (int i = 0; i < CALLERS; i += 2)
		start(SEND, node, callers[i], NULL, 0, .flags = FI_DELIVERY_COMPLETE);
	process_meet(child);
	for (int i = 0; i < 60; i++, poll_for(0.1))
		keep_dialling(rival, address);
	others_go_short = false;
	await_many(node->send_cq, CALLERS);
	process_meet(child);
	process_join(child);
}

static int (*real_connect)(void *id, void *parameters);
static int (*real_accept)(void *id, void *parameters);
static atomic_uint dials;
static atomic_uint acceptances;
static atomic_uint dials_amid_acceptances;

static int dial_slowly(void *id, void *parameters)
{
	if (acceptances < 2 * CALLERS)
		usleep(10000);

	int result = real_connect(id, parameters);

	dials++;
	return result;
}

static int count_acceptance(void *id, void *parameters)
{
	if (!acceptances++)
		dials = 0;
	dials_amid_acceptances = dials;
	return real_accept(id, parameters);
}

static void call_at_once(struct process *hub, long count)
{
	struct node *nodes[count];
	fi_addr_t to_hub[count];

	real_connect = undiverted("rdma_connect");
	divert("rdma_connect", dial_slowly);
	open_callers(hub, nodes, to_hub, count);
	process_meet(hub);
	for (long i = 0; i < count; i++)
		start(SEND, nodes[i], to_hub[i], NULL, 0, .flags = FI_DELIVERY_COMPLETE);
	wait_until(dials == count);
	process_meet(hub);
	for (long i = 0; i < count; i++)
		await(nodes[i]->send_cq, NULL);
}

api_test(turns, at_the_listener_do_not_wait_for_its_process_s_own_dials)
{
	only_on_verbs();
	setenv("FI_WEFT_TIMEOUT", "600s", 1);

	struct process *child = process_start(call_at_once, 2L * CALLERS);

	service_delay = 1000;
	real_connect = undiverted("rdma_connect");
	real_accept = undiverted("rdma_accept");
	divert("rdma_connect", dial_slowly);
	divert("rdma_accept", count_acceptance);
	divert("epoll_wait", wake_late);

	struct node *node = node_open(NULL);
	struct sockaddr_storage nobody = node->name;

	for (int i = 0; i < 2 * CALLERS; i++)
		process_connect(child, node);
	service_is_held = true;
	/* No endpoint draws a port as low as these. */
	for (uint16_t port = 1; port <= OWN_DIALS; port++) {
		((struct sockaddr_in *)&nobody)->sin_port = htons(port);
		start(SEND, node, node_insert(node, &nobody), NULL, 0);
	}
	process_meet(child);
	process_meet(child);
	service_is_held = false;
	process_join(child);
	check(dials_amid_acceptances < OWN_DIALS / 2);
	for (int i = 0; i < OWN_DIALS; i++)
		await_error(node->send_cq, NULL, FI_ECONNREFUSED);
}
