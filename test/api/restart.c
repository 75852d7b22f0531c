/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Endpoints that come back at their old address, and endpoints that leave. */
#include "trouble.h"

#define STALE_TAG 0x57a1e
#define HANDED_OVER 600

/* Checks that nothing reaches it but the one message that is meant for it. */
static void successor(struct process *parent, long port)
{
	process_meet(parent);

	struct node *node = node_open_at(port, (struct options){.mode = SCALABLE});
	uint8_t *memory = buffer_new(KIB);
	uint64_t word = 0;

	region_open_keyed(node, memory, KIB, REMOTE_ACCESS, 1);
	process_meet(parent);
	start(TAGGED_RECEIVE, node, ANY, &word, 8, .ignore = ANY_TAG);
	check_equal(await(node->receive_cq, NULL).tag, 1);
	check_equal(word, 42);
	process_meet(parent);
	start(TAGGED_RECEIVE, node, ANY, NULL, 0, .ignore = ANY_TAG, .flags = FI_PEEK);
	await_error(node->receive_cq, NULL, FI_ENOMSG);
	check_filled(memory, KIB, 0);
}

api_test(restart, nothing_meant_for_a_killed_process_reaches_its_successor)
{
	trouble_begin();

	struct process *old = process_start(serve, 0);
	struct node *node = node_open(&(struct options){.mode = SCALABLE});
	struct server server = server_meet(old, node);
	struct process *new = process_start(successor, port_of(&server.name));
	struct pair pair = {.a = node, .to_b = server.address};
	uint8_t *stale = buffer_patterned(MIB, 1);

	check_ok(server_echo(&server, 8, 1));
	process_stop(old);
	/* Some are on the link, and some are still queued. */
	for (int i = 0; i < 40; i++) {
		start(TAGGED_SEND, node, server.address, stale, i ? 12000 : MIB, .tag = STALE_TAG,
		      .flags = FI_DELIVERY_COMPLETE);
		start(WRITE, node, server.address, stale, KIB, .remote = {0, 1});
	}
	process_kill(old);
	process_meet(new);
	process_meet(new);
	for (int i = 0; i < 80; i++)
		await_error(node->send_cq, NULL, FI_ECONNRESET);
	run(TAGGED_SEND, pair, &(uint64_t){42}, 8, .tag = 1, .flags = FI_DELIVERY_COMPLETE);
	process_meet(new);
	process_join(new);
}

/* Returns the error of an acknowledged send. */
static int send_number(struct node *node, fi_addr_t peer, uint64_t number)
{
	start(SEND, node, peer, &number, 8, .flags = FI_DELIVERY_COMPLETE);
	return await_any(node->send_cq).error;
}

static void await_number(struct node *node, fi_addr_t peer, uint64_t number)
{
	uint64_t found = 0;

	start(RECEIVE, node, peer, &found, 8);
	await(node->receive_cq, NULL);
	check_equal(found, number);
}

api_test(restart, traffic_resumes_on_the_old_address_whichever_side_speaks_first)
{
	trouble_begin();

	struct pair pair = pair_open(NULL);
	long port = port_of(&pair.b->name);

	for (uint64_t round = 1; round <= rounds_of(40, 4, 2000, 200); round++) {
		in_case("round %llu", (unsigned long long)round);
		node_close(pair.b);
		pair.b = node_open_at(port, (struct options){.neighbor = pair.a});
		pair.to_a = node_insert(pair.b, &pair.a->name);
		if (round % 2) {
			check_ok(send_number(pair.b, pair.to_a, round));
			await_number(pair.a, pair.to_b, round);
		}

		int error = send_number(pair.a, pair.to_b, round);

		/* It went to the old endpoint, whose end had not been noticed yet. */
		if (error == FI_ECONNRESET && round % 2 == 0)
			error = send_number(pair.a, pair.to_b, round);
		check_ok(error);
		await_number(pair.b, pair.to_a, round);
	}
}

api_test(restart, a_server_that_slept_through_it_serves_the_new_client)
{
	trouble_begin();

	struct process *child = process_start(serve, 0);

	setenv("FI_WEFT_LINGER", "50ms", 1);

	struct server server = server_meet(child, node_open(NULL));
	long port = port_of(&server.client->name);

	check_ok(server_echo(&server, 8, 1));
	process_stop(child);
	node_close(server.client);
	server.client = node_open_at(port, (struct options){0});
	server.address = node_insert(server.client, &server.name);
	start(SEND, server.client, server.address, NULL, 0, .flags = FI_DELIVERY_COMPLETE);
	process_resume(child);
	await(server.client->send_cq, NULL);
	server_exercise(&server);
}

static size_t size_of_message(uint64_t number)
{
	return number % 16 ? 8 + number % 100 : 4096;
}

static void hand_over(struct process *parent, long connected)
{
	struct node *node = node_open(NULL);
	fi_addr_t peer = process_connect(parent, node);
	uint8_t *bytes = buffer_new(12000);
	struct remote remote;

	process_hear(parent, &remote, sizeof(remote));
	if (connected) {
		pattern_fill(bytes, 12000, HANDED_OVER);
		start(TAGGED_SEND, node, peer, bytes, 12000);
		await(node->send_cq, NULL);
	}
	for (uint64_t i = 0; i < HANDED_OVER; i++) {
		pattern_fill(bytes, size_of_message(i), i);
		post(fi_inject(node->ep, bytes, size_of_message(i), peer));
	}
	pattern_fill(bytes, KIB, 1);
	post(fi_inject_write(node->ep, bytes, KIB, peer, remote.address, remote.key));
	memset(bytes, 0, 12000);
}

api_test(departure, what_was_handed_over_arrives_after_a_close_and_exit)
{
	trouble_begin();
	/* The receiver throttles the sender long before the end. */
	setenv("FI_WEFT_UNEXPECTED_LIMIT", "16K", 1);

	struct process *children[] = {process_start(hand_over, false),
				      process_start(hand_over, true)};
	struct node *node = node_open(NULL);
	uint8_t *bytes = buffer_new(12000);
	void *written = buffer_patterned(KIB, 1);

	for (int connected = 0; connected < 2; connected++) {
		struct region *region = region_new(node, KIB);
		fi_addr_t peer = process_connect(children[connected], node);

		in_case("a sender that was %s", connected ? "connected" : "still dialling");
		process_tell(children[connected], &region->remote, sizeof(region->remote));
		process_join(children[connected]);
		for (uint64_t i = 0; i < HANDED_OVER; i++) {
			start(RECEIVE, node, peer, bytes, 12000);
			check_equal(await(node->receive_cq, NULL).size, size_of_message(i));
			check_pattern(bytes, size_of_message(i), i);
		}
		wait_until(landed(region->memory, written, KIB));
	}
	start(TAGGED_RECEIVE, node, ANY, bytes, 12000);
	await(node->receive_cq, NULL);
	check_pattern(bytes, 12000, HANDED_OVER);
}
