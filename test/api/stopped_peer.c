/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* A peer that is stopped is not dead, and holds nobody up. Once it is dead, the errors say so. */
#include "trouble.h"

#define BACKLOG 60

static const enum transfer_kind kinds[] = {SEND, TAGGED_SEND, WRITE, READ, ADD, FETCH_ADD};

/* Operations that only the peer's process can complete, and more than its link has room for. */
static void pile_up(const struct server *server, size_t count)
{
	uint8_t *buffer = buffer_new(16000 * count);

	for (size_t i = 0; i < count; i++, buffer += 16000) {
		enum transfer_kind kind = kinds[i % COUNT_OF(kinds)];

		/* An adapter serves these two without its process. */
		if (on_verbs() && (kind == WRITE || kind == READ))
			kind = kind == WRITE ? ADD : FETCH_ADD;
		start(kind, server->client, server->address, buffer, kind < ADD ? 16000 : 8,
		      .flags = FI_DELIVERY_COMPLETE, .context = CONTEXT(i + 1),
		      .remote = server->remote, .result = buffer + 8);
	}
}

static void await_pile(struct node *node, size_t count, int error)
{
	bool seen[BACKLOG] = {false};

	for (size_t i = 0; i < count; i++) {
		struct completion done = await_any(node->send_cq);
		size_t number = (uintptr_t)done.context - 1;

		check_equal(done.error, error);
		check(number < count && !seen[number]);
		seen[number] = true;
	}
	check_quiet(node->send_cq);
}

api_test(stopped_peer, outlasts_the_timeout_and_blocks_no_other)
{
	trouble_begin();

	struct process *first = process_start(serve, 0), *second = process_start(serve, 0);

	setenv("FI_WEFT_TIMEOUT", on_shm() ? "100ms" : "2s", 1);

	struct node *node = node_open(NULL);
	struct server stopped = server_meet(first, node), other = server_meet(second, node);

	server_reach(&stopped);
	server_reach(&other);
	process_stop(first);
	pile_up(&stopped, BACKLOG);
	server_exercise(&other);
	poll_for(on_shm() ? 0.3 : 3);
	check_quiet(node->send_cq);
	process_resume(first);
	await_pile(node, BACKLOG, 0);
	server_exercise(&stopped);
}

api_test(stopped_peer, is_dialled_in_the_background_and_fails_everything_when_killed)
{
	trouble_begin();
	log_capture();

	struct process *first = process_start(serve, 0), *second = process_start(serve, 0);
	struct node *node = node_open(&(struct options){.counters = true});
	struct server stopped = server_meet(first, node), other = server_meet(second, node);

	process_stop(first);
	start(SEND, node, stopped.address, NULL, 0, .flags = FI_DELIVERY_COMPLETE,
	      .context = &stopped);
	check_ok(server_echo(&other, 12000, 1));
	process_resume(first);
	await(node->send_cq, &stopped);

	process_stop(first);
	pile_up(&stopped, BACKLOG);
	process_kill(first);
	await_pile(node, BACKLOG, FI_ECONNRESET);
	for (enum counter_kind kind = SENDS; kind <= WRITES; kind++)
		check_equal(fi_cntr_readerr(node->counters[kind]),
			    kind == RECEIVES ? 0 : BACKLOG / 3);

	pile_up(&stopped, COUNT_OF(kinds));
	await_pile(node, COUNT_OF(kinds), FI_ECONNREFUSED);
	check_log("no endpoint listens there");
	check_ok(server_echo(&other, 12000, 2));
}

api_test(stopped_peer, holds_a_close_up_only_for_the_linger_time)
{
	static const char bytes[4096];

	trouble_begin();

	struct process *child = process_start(serve, 0);

	setenv("FI_WEFT_LINGER", "50ms", 1);
	log_capture();

	struct server server = server_meet(child, node_open(NULL));

	check_ok(server_echo(&server, 8, 1));
	process_stop(child);
	for (int i = 0; i < 200; i++)
		post(fi_inject(server.client->ep, bytes, sizeof(bytes), server.address));
	node_close(server.client);
	check_log("FI_WEFT_LINGER");
}
