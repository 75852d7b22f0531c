/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* FI_WEFT_TIMEOUT measures a peer's silence, and no other delay. turns.c has one more case. */
#include "trouble.h"

#include <errno.h>
#include <signal.h>
#include <stdatomic.h>
#include <sys/wait.h>

#define TIMEOUT "4s"
#define PAST_TIMEOUT 5

static int (*real_connect)(void *id, void *parameters);
static int (*real_accept)(void *id, void *parameters);
static int (*real_disconnect)(void *id);
static void *_Atomic last_dialled;
static atomic_bool stops_at_accept;

static bool has_stopped(const struct process *child)
{
	int status;

	return waitpid(child->pid, &status, WUNTRACED | WNOHANG) > 0 && WIFSTOPPED(status);
}

static void send_and_stop(struct process *parent, long unused)
{
	setenv("FI_WEFT_TIMEOUT", TIMEOUT, 1);

	struct node *node = node_open(NULL);
	fi_addr_t peer = process_connect(parent, node);

	process_meet(parent);
	start(SEND, node, peer, NULL, 0, .flags = FI_DELIVERY_COMPLETE);
	check_ok(raise(SIGSTOP));
	check_quiet(node->send_cq);
	process_meet(parent);
	await(node->send_cq, NULL);
}

static void receive_one(struct process *parent, long unused)
{
	struct node *node = node_open(NULL);

	start(RECEIVE, node, ANY, NULL, 0);
	process_tell(parent, &node->name, sizeof(node->name));
	await(node->receive_cq, NULL);
	process_meet(parent);
}

/* As under a debugger. The receiver is stopped too, so that no answer can come before that. */
api_test(timeout, does_not_run_while_the_dialling_process_is_stopped)
{
	struct sockaddr_storage name;

	trouble_begin();

	struct process *receiver = process_start(receive_one, 0);
	struct process *sender = process_start(send_and_stop, 0);

	process_hear(receiver, &name, sizeof(name));
	process_stop(receiver);
	process_tell(sender, &name, sizeof(name));
	process_hear(sender, &name, sizeof(name));
	process_meet(sender);
	wait_until(has_stopped(sender));
	poll_for(PAST_TIMEOUT);
	process_resume(sender);
	process_meet(sender);
	process_resume(receiver);
	process_join(sender);
	process_meet(receiver);
	process_join(receiver);
}

static int note_dial(void *id, void *parameters)
{
	last_dialled = id;
	return real_connect(id, parameters);
}

static int fail_dial(void *id, void *parameters)
{
	errno = EHOSTUNREACH;
	return -1;
}

static int accept_and_stop(void *id, void *parameters)
{
	int result = real_accept(id, parameters);

	if (!result && atomic_exchange(&stops_at_accept, false))
		check_ok(raise(SIGSTOP));
	return result;
}

static void arm(void)
{
	stops_at_accept = true;
}

static void serve_and_never_dial(struct process *parent, long unused)
{
	real_accept = undiverted("rdma_accept");
	divert("rdma_accept", accept_and_stop);
	divert("rdma_connect", fail_dial);
	server_action = arm;
	serve(parent, 0);
}

api_test(timeout, does_not_run_while_a_stopped_peer_s_adapter_answers_on_a_new_connection)
{
	only_on_verbs();
	trouble_begin();

	struct process *child = process_start(serve_and_never_dial, 0);

	setenv("FI_WEFT_TIMEOUT", TIMEOUT, 1);
	real_disconnect = undiverted("rdma_disconnect");
	real_connect = undiverted("rdma_connect");
	divert("rdma_connect", note_dial);

	struct node *node = node_open(NULL);
	struct server server = server_meet(child, node);

	server_reach(&server);
	server_act(&server);
	check_ok(server_echo(&server, 8, 2));
	check_ok(real_disconnect(last_dialled));
	wait_until(has_stopped(child));
	start(SEND, node, server.address, NULL, 0, .flags = FI_DELIVERY_COMPLETE);
	poll_for(PAST_TIMEOUT);
	check_quiet(node->send_cq);
	process_resume(child);
	await(node->send_cq, NULL);
	server_exercise(&server);
}
