/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* A peer in another process, which echoes messages and lends a region. */
#include "trouble.h"

enum {
	TAG_ECHO = 0x5e00,
	TAG_ACT,
	TAG_LEAVE,
	TAG_BITS = 3,
};

void (*server_action)(void);

void serve(struct process *parent, long port)
{
	struct node *node = node_open_at(port, (struct options){.wait = FI_WAIT_UNSPEC});
	struct region *region = region_new(node, SERVER_SIZE);
	fi_addr_t client = process_connect(parent, node);
	void *buffer = buffer_new(SERVER_SIZE);
	struct fi_cq_tagged_entry entry = {0};

	process_tell(parent, &node->name, sizeof(node->name));
	process_tell(parent, &region->remote, sizeof(region->remote));
	while (entry.tag != TAG_LEAVE) {
		ssize_t result;

		start(TAGGED_RECEIVE, node, ANY, buffer, SERVER_SIZE, .tag = TAG_ECHO,
		      .ignore = TAG_BITS);
		do
			result = fi_cq_sread(node->receive_cq, &entry, 1, NULL, -1);
		while (result == -FI_EAGAIN || result == -FI_EINTR);
		check_equal(result, 1);
		if (entry.tag == TAG_ACT) {
			server_action();
		} else if (entry.tag == TAG_ECHO) {
			start(TAGGED_SEND, node, client, buffer, entry.len, .tag = TAG_ECHO);
			/* The client may close as soon as it has the echo. */
			await_any(node->send_cq);
		}
	}
}

struct server server_meet(struct process *process, struct node *client)
{
	struct server server = {process, client, .address = process_connect(process, client)};

	process_hear(process, &server.name, sizeof(server.name));
	process_hear(process, &server.remote, sizeof(server.remote));
	return server;
}

int server_echo(const struct server *server, size_t size, uint64_t seed)
{
	struct node *node = server->client;
	uint8_t *buffer = buffer_new(2 * size);

	pattern_fill(buffer, size, seed);
	start(TAGGED_SEND, node, server->address, buffer, size, .tag = TAG_ECHO,
	      .flags = FI_DELIVERY_COMPLETE, .context = buffer);

	struct completion sent = await_any(node->send_cq);

	check(sent.context == buffer);
	if (sent.error)
		return sent.error;
	start(TAGGED_RECEIVE, node, server->address, buffer + size, size, .tag = TAG_ECHO);
	check_equal(await(node->receive_cq, NULL).size, size);
	check_pattern(buffer + size, size, seed);
	return 0;
}

void server_reach(const struct server *server)
{
	wait_until(server_echo(server, 8, 1) != FI_ETIMEDOUT);
}

void server_exercise(const struct server *server)
{
	const size_t sizes[] = {8, 12000, RENDEZVOUS_SIZE};
	static uint64_t seed;
	struct pair pair = {.a = server->client, .to_b = server->address};
	uint64_t words[] = {1, 0, 0};

	for_each_of(size, sizes, COUNT_OF(sizes))
	{
		uint8_t *out = buffer_patterned(size, ++seed), *in = buffer_new(size);

		check_ok(server_echo(server, size, seed));
		run(WRITE, pair, out, size, .remote = server->remote);
		run(READ, pair, in, size, .remote = server->remote);
		check_pattern(in, size, seed);
	}
	run(FETCH_ADD, pair, words, 8, .remote = server->remote, .result = &words[1]);
	run(READ, pair, &words[2], 8, .remote = server->remote);
	check_equal(words[2], words[1] + 1);
}

void server_act(const struct server *server)
{
	post(fi_tinject(server->client->ep, NULL, 0, server->address, TAG_ACT));
}

void server_dismiss(const struct server *server)
{
	post(fi_tinject(server->client->ep, NULL, 0, server->address, TAG_LEAVE));
	process_join(server->process);
}
