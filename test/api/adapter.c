/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* The description of an adapter, and what the provider asks of one. */
#include <dlfcn.h>
#include <net/if.h>
#include <stdio.h>
#include <unistd.h>

#include "../verbs-link/traits.h"
#include "trouble.h"

/* More than the profile "small" has queue pairs. */
#define PEERS_IN_PROCESS 37
#define ROUNDS 3

/* Runs a body in a process that has test/verbs-link's library between it and the device. */
static void run_under(const char *profile, void (*body)(struct process *, long), long argument)
{
	char *library;

	only_on_verbs();
	check(asprintf(&library, "%s/../test/verbs-link/.libs/libtraits.so",
		       getenv("FI_PROVIDER_PATH")) > 0);
	setenv("LD_PRELOAD", library, 1);
	setenv("WEFT_TEST_PROFILE", profile, 1);
	setenv("ASAN_OPTIONS", "verify_asan_link_order=0 intercept_tls_get_addr=0", 1);
	free(library);
	process_join(process_start(body, argument));
}

static struct census *find_census(void)
{
	struct census *found = dlsym(RTLD_DEFAULT, "census");

	if (!found)
		fail("libtraits.so is not loaded");
	return found;
}

/* One that comes back is allocated by the service thread, and librdmacm 44 must sort them all. */
api_test(adapter, none_is_allocated_in_the_main_heap)
{
	only_on_verbs();
	fi_freeinfo(info_get(NULL));

	void *library = dlopen("libibverbs.so.1", RTLD_NOW | RTLD_NOLOAD);
	void **(*list)(int *) = dlsym(library, "ibv_get_device_list");
	void (*free_list)(void **) = dlsym(library, "ibv_free_device_list");
	void **devices = list(NULL);

	check(devices && devices[0]);
	for (void **device = devices; *device; device++)
		check((uintptr_t)*device > (uintptr_t)sbrk(0));
	free_list(devices);
	dlclose(library);
}

api_test(adapter, an_info_and_its_copy_describe_it)
{
	only_on_verbs();

	struct fi_info *original = info_get(NULL);
	struct fi_info *info = fi_dupinfo(original);

	fi_freeinfo(original);

	const struct fid_nic *nic = info->nic;

	check(nic && nic->bus_attr && *nic->device_attr->vendor_id);
	/* Soft-RoCE's is known only by its vendor, which an imitation replaces. */
	check(*nic->device_attr->driver || getenv("WEFT_TEST_PROFILE"));
	check(nic->link_attr->state == FI_LINK_UP && nic->link_attr->speed >= 1000000000);
	check(nic->link_attr->mtu >= 256 && strchr(nic->link_attr->address, ':'));
	check(strstr(strstr(fi_tostr(info, FI_TYPE_INFO), "fi_domain_attr"),
		     nic->device_attr->name));

	/* A domain has its interface's name, and answers to its device's. */
	struct fi_info *hints = fi_allocinfo();
	struct fi_info *named;

	check(if_nametoindex(info->domain_attr->name));
	hints->domain_attr->name = strdup(nic->device_attr->name);
	check_ok(fi_getinfo(API_VERSION, NULL, NULL, 0, hints, &named));
	check(!strcmp(named->domain_attr->name, nic->device_attr->name) && named->nic);
	fi_freeinfo(named);
	fi_freeinfo(hints);
	fi_freeinfo(info);
}

api_test(adapter, an_open_question_gets_each_port_once_and_nothing_worse_than_the_best)
{
	struct fi_info *hints = hints_make(NULL);
	struct fi_info *list;

	check_ok(fi_getinfo(API_VERSION, NULL, NULL, 0, hints, &list));
	for (struct fi_info *info = list; info; info = info->next) {
		check(info->nic || !on_verbs());
		check(strcmp(info->domain_attr->name, "lo") != 0 || (info == list && !info->next));
		for (struct fi_info *other = info->next; other; other = other->next)
			check(strcmp(info->domain_attr->name, other->domain_attr->name) != 0);
	}
	fi_freeinfo(list);
	fi_freeinfo(hints);
}

static void send_eight_bytes(struct process *parent, long unused)
{
	struct pair pair = pair_open(NULL);
	uint64_t word = 0;

	pair_settle(&pair);
	post(fi_trecv(pair.b->ep, &word, sizeof(word), NULL, pair.to_a, 1, 0, &word));
	post(fi_tinjectdata(pair.a->ep, &word, sizeof(word), UINT64_MAX, pair.to_b, 1));
	await(pair.b->receive_cq, &word);
	check_equal(find_census()->last_send_length, 32);
}

/* mlx5 puts so many into the completion itself. */
api_test(adapter, a_tagged_message_of_8_bytes_is_32_on_the_wire)
{
	run_under("", send_eight_bytes, 0);
}

static void ask_for_dscp(struct fi_info *hints)
{
	hints->tx_attr->tclass = fi_tc_dscp_set(40);
}

static void connect_in_class(struct process *parent, long unused)
{
	struct pair pair = pair_open(&(struct options){.adjust = ask_for_dscp});

	pair_settle(&pair);
	check_equal(pair.a->info->tx_attr->tclass, fi_tc_dscp_set(40));
	check_equal(find_census()->last_traffic_class >> 2, 40);
}

api_test(adapter, a_dscp_in_the_hints_reaches_the_queue_pair)
{
	run_under("", connect_in_class, 0);
}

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
api_test(adapter, more_peers_than_it_has_queue_pairs_take_turns)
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

	/* On a busy machine the first dial may take longer than that. */
	wait_until(server_echo(&retired, 8, 1) != FI_ETIMEDOUT);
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

api_test(adapter, a_wait_for_a_queue_pair_is_not_taken_for_the_peer_s_silence)
{
	run_under("small", dial_behind_silent_peers, 2L * PEERS_IN_PROCESS);
}
