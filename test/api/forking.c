/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* A process's children do its endpoints no harm, and don't keep them alive. */
#include "trouble.h"

#include <sys/wait.h>
#include <unistd.h>

enum ending {
	RAW_EXIT,
	EXIT,
	CLOSE_AND_EXIT,
	ENDINGS,
};

/* A leak check in a forked child would miss the threads that it has left behind. */
static bool in_forked_child;

/* NOLINTBEGIN(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp) */
__attribute__((visibility("default"))) int __lsan_is_turned_off(void);
int __lsan_is_turned_off(void)
{
	return in_forked_child;
}
/* NOLINTEND(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp) */

static void fork_and_end(enum ending ending)
{
	pid_t child = fork();
	int status;

	check(child >= 0);
	if (!child) {
		in_forked_child = true;
		if (ending == RAW_EXIT)
			_exit(0);
		if (ending == CLOSE_AND_EXIT)
			nodes_close();
		exit(0);
	}
	check_equal(waitpid(child, &status, 0), child);
	check_ok(status);
}

static void have_children(void)
{
	for (enum ending ending = RAW_EXIT; ending < ENDINGS; ending++)
		fork_and_end(ending);
	check_ok(system("true")); /* NOLINT(cert-env33-c) */
}

static void serve_and_fork(struct process *parent, long unused)
{
	server_action = have_children;
	serve(parent, 0);
}

api_test(forking, children_that_close_exit_or_execute_leave_the_traffic_alone)
{
	trouble_begin();

	struct process *child = process_start(serve_and_fork, 0);
	struct server server = server_meet(child, node_open(NULL));
	struct pair pair = {.a = server.client, .to_b = server.address};
	uint8_t *in = buffer_new(SERVER_SIZE);

	server_exercise(&server);
	server_act(&server);
	/* The region is pinned by now, and is written while its pages are being shared. */
	for (uint64_t seed = 1; seed <= 4; seed++) {
		run(WRITE, pair, buffer_patterned(SERVER_SIZE, seed), SERVER_SIZE,
		    .remote = server.remote);
		run(READ, pair, in, SERVER_SIZE, .remote = server.remote);
		check_pattern(in, SERVER_SIZE, seed);
	}
	server_exercise(&server);

	/* It still listens, too. */
	pair = (struct pair){.a = node_open(NULL)};
	pair.to_b = node_insert(pair.a, &server.name);
	run(SEND, pair, NULL, 0, .flags = FI_DELIVERY_COMPLETE);
	server_dismiss(&server);
}

/* The orphan lasts until the test closes its channel. */
static void leave_an_orphan(void)
{
	pid_t child = fork();
	char byte;

	check(child >= 0);
	if (!child)
		_exit(read(STDIN_FILENO, &byte, 1) != 0);
}

static void serve_with_an_orphan(struct process *parent, long unused)
{
	server_action = leave_an_orphan;
	serve(parent, 0);
}

api_test(forking, a_surviving_child_neither_hides_a_death_nor_keeps_the_address)
{
	trouble_begin();

	struct process *child = process_start(serve_with_an_orphan, 0);
	struct server server = server_meet(child, node_open(NULL));
	int channel = dup(child->channel);

	check_ok(server_echo(&server, 8, 1));
	server_act(&server);
	check_ok(server_echo(&server, 8, 2));
	start(SEND, server.client, server.address, NULL, 0, .flags = FI_MATCH_COMPLETE);
	process_kill(child);
	await_error(server.client->send_cq, NULL, FI_ECONNRESET);
	node_open_at(port_of(&server.name), (struct options){0});
	check_ok(close(channel));
}
