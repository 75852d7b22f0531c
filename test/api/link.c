/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* The link that WEFT_TEST_LINK names is the one that carries the traffic. */
#include "fixture.h"

#define ROUNDS 50

static void echo(struct process *parent, long rounds)
{
	struct node *node = node_open(NULL);
	fi_addr_t peer = process_connect(parent, node);
	uint64_t word;

	for (long i = 0; i < rounds; i++) {
		post(fi_recv(node->ep, &word, sizeof(word), NULL, peer, &word));
		await(node->receive_cq, &word);
		post(fi_inject(node->ep, &word, sizeof(word), peer));
	}
}

api_test(link, the_port_counts_the_packets_of_verbs_and_none_of_shm)
{
	struct process *child = process_start(echo, ROUNDS);
	struct node *node = node_open(NULL);
	fi_addr_t peer = process_connect(child, node);
	uint64_t packets = sent_packets();

	for (uint64_t i = 0; i < ROUNDS; i++) {
		uint64_t answer;

		post(fi_recv(node->ep, &answer, sizeof(answer), NULL, peer, &answer));
		post(fi_inject(node->ep, &i, sizeof(i), peer));
		await(node->receive_cq, &answer);
		check_equal(answer, i);
	}
	process_join(child);
	packets = sent_packets() - packets;
	in_case("%llu packets", (unsigned long long)packets);
	check(on_verbs() ? packets >= 2ULL * ROUNDS : packets < ROUNDS);
}
