/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Two processes' new endpoints all dial each other at once, with delays at each step of a dial. */
#include "trouble.h"

#include <stdatomic.h>
#include <unistd.h>

#define ENDPOINTS 4
#define MESSAGES 3

static _Atomic uint64_t delay_seed;
static int (*real_connect)(void *id, void *parameters);
static int (*real_accept)(void *id, void *parameters);

static void dawdle(void)
{
	uint64_t state = delay_seed++;

	random_next(&state);

	uint64_t number = random_next(&state);

	if (number % 2)
		usleep(number / 2 % (on_verbs() ? 5000 : 200));
}

static ssize_t late_sendmsg(int socket, const struct msghdr *message, int flags)
{
	dawdle();
	return sendmsg(socket, message, flags);
}

static int late_connect(void *id, void *parameters)
{
	dawdle();
	return real_connect(id, parameters);
}

static int late_accept(void *id, void *parameters)
{
	dawdle();
	return real_accept(id, parameters);
}

static void cross(struct process *other, struct node *neighbor, size_t count, uint64_t round)
{
	struct node *nodes[ENDPOINTS];
	struct sockaddr_storage names[ENDPOINTS] = {0};

	for (size_t i = 0; i < count; i++) {
		nodes[i] = node_open(&(struct options){.neighbor = neighbor});
		names[i] = nodes[i]->name;
	}
	process_tell(other, names, count * sizeof(*names));
	process_hear(other, names, count * sizeof(*names));
	for (size_t i = 0; i < count * count; i++)
		check_equal(node_insert(nodes[i / count], &names[i % count]), i % count);
	process_meet(other);

	for (uint64_t word = round * MESSAGES; word < (round + 1) * MESSAGES; word++) {
		dawdle();
		for (size_t i = 0; i < count * count; i++)
			post(fi_inject(nodes[i / count]->ep, &word, 8, i % count));
	}
	for (size_t i = 0; i < count * count * MESSAGES; i++) {
		struct node *node = nodes[i / MESSAGES / count];
		uint64_t word = 0;

		start(RECEIVE, node, i / MESSAGES % count, &word, 8);
		await(node->receive_cq, NULL);
		check_equal(word, round * MESSAGES + i % MESSAGES);
	}
	process_meet(other);
	for (size_t i = 0; i < count; i++) {
		start(RECEIVE, nodes[i], ANY, NULL, 0);
		check_quiet(nodes[i]->receive_cq);
		check_quiet(nodes[i]->send_cq);
	}
	for (size_t i = 0; i < count; i++)
		node_close(nodes[i]);
}

static void take_part(struct process *other, long side)
{
	delay_seed = (2 * random_seed() + side) << 32;
	real_connect = undiverted("rdma_connect");
	real_accept = undiverted("rdma_accept");
	divert("sendmsg", late_sendmsg);
	divert("rdma_connect", late_connect);
	divert("rdma_accept", late_accept);

	struct node *neighbor = node_open(NULL);

	for (uint64_t round = 0; round < rounds_of(15, 3, 1000, 500); round++) {
		in_case("round %llu", (unsigned long long)round);
		cross(other, neighbor, on_verbs() ? 2 : ENDPOINTS, round);
	}
}

api_test(crossing, simultaneous_connects_lose_and_repeat_nothing)
{
	trouble_begin();

	struct process *child = process_start(take_part, 1);

	take_part(child, 0);
	process_join(child);
}
