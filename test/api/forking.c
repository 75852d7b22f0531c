/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* A process's children do its endpoints no harm, and don't keep them alive. */
#include "base/compiler.h"
#include "parts.h"
#include "trouble.h"

#include <dlfcn.h>
#include <pthread.h>
#include <sys/wait.h>
#include <unistd.h>

/* A leak check in a forked child would miss the threads that it has left behind. */
static bool in_forked_child;

/* NOLINTBEGIN(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp) */
__attribute__((visibility("default"))) int __lsan_is_turned_off(void);
int __lsan_is_turned_off(void)
{
	return in_forked_child;
}
/* NOLINTEND(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp) */

static void run_in_child(void (*body)(void))
{
	pid_t child = fork();
	int status;

	check(child >= 0);
	if (!child) {
		in_forked_child = true;
		body();
		exit(0);
	}
	check_equal(waitpid(child, &status, 0), child);
	check_ok(status);
}

static void exit_raw(void)
{
	_exit(0);
}

static void do_nothing(void)
{
}

static void have_children(void)
{
	run_in_child(exit_raw);
	run_in_child(do_nothing);
	run_in_child(nodes_close);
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

static struct fid_pep *open_passive(struct node *node)
{
	struct fi_info *info =
		info_get(&(struct options){.caps = FI_MSG, .adjust = ask_for_connections});
	struct fid_pep *passive;

	check_ok(fi_passive_ep(node->fabric, info, &passive, NULL));
	fi_freeinfo(info);
	return passive;
}

/* The kinds of object that a node lacks. */
static void open_other_kinds(struct node *node)
{
	struct fid_wait *wait_set;
	struct fid_poll *poll_set;
	struct fid_stx *transmit;
	struct fid_ep *ep, *side;

	check_ok(fi_wait_open(node->fabric, &(struct fi_wait_attr){.wait_obj = FI_WAIT_FD},
			      &wait_set));
	part_keep(&wait_set->fid);
	part_eq(node, FI_WAIT_SET, wait_set);
	part_keep(&open_passive(node)->fid);
	check_ok(fi_poll_open(node->domain, &(struct fi_poll_attr){0}, &poll_set));
	part_keep(&poll_set->fid);
	check_ok(fi_stx_context(node->domain, NULL, &transmit, NULL));
	part_keep(&transmit->fid);
	check_ok(fi_srx_context(node->domain, NULL, &ep, NULL));
	part_keep(&ep->fid);
	check_ok(fi_ep_alias(node->ep, &ep, FI_TRANSMIT));
	part_keep(&ep->fid);
	check_ok(fi_scalable_ep(node->domain, node->info, &ep, NULL));
	part_keep(&ep->fid);
	check_ok(fi_tx_context(ep, 0, NULL, &side, NULL));
	part_keep(&side->fid);
}

static void forbidden(void)
{
	fail("the child has locked or freed something of its parent's");
}

static void close_everything_untouched(void)
{
	divert("pthread_mutex_lock", forbidden);
	divert("free", forbidden);
	parts_close();
	nodes_close();
	_exit(0);
}

static void open_everything_and_fork(struct process *parent, long unused)
{
	struct node *node = node_open(&(struct options){.counters = true});

	region_new(node, KIB);
	open_other_kinds(node);
	/* An info is the program's own, and freeing it would free this. */
	if (node->info->nic)
		check_ok(fi_close(&node->info->nic->fid));
	node->info->nic = NULL;
	run_in_child(close_everything_untouched);
	parts_close();
}

/* Another thread may have held any lock at the fork, with the object half changed. */
api_test(forking, a_child_closes_its_parents_objects_without_touching_them)
{
	process_join(process_start(open_everything_and_fork, 0));
}

/* Those in the provider's static data that the main thread has used. */
static struct {
	pthread_mutex_t *mutex;
	bool seized;
} globals[32];
static size_t global_count;

static int lock_and_note(pthread_mutex_t *mutex)
{
	Dl_info library;
	size_t i = 0;

	if (gettid() == getpid() && dladdr(mutex, &library)) {
		while (i < global_count && globals[i].mutex != mutex)
			i++;
		check(i < COUNT_OF(globals));
		globals[i].mutex = mutex;
		global_count += i == global_count;
	}
	return pthread_mutex_lock(mutex);
}

/* Runs after the provider's own handlers, which may have taken some. */
static void seize_globals(void)
{
	for (size_t i = 0; i < global_count; i++)
		globals[i].seized = !pthread_mutex_trylock(globals[i].mutex);
}

static void release_globals(void)
{
	for (size_t i = 0; i < global_count; i++)
		if (globals[i].seized)
			pthread_mutex_unlock(globals[i].mutex);
}

static void use_new_objects(void)
{
	/* Too wide for a compare-and-swap, so it is guarded by a lock that its address picks. */
	static long double target;
	long double one = 1;
	struct pair pair = pair_open(&(struct options){.progress = FI_PROGRESS_MANUAL});
	struct remote remote = region_open(pair.b, &target, sizeof(target), REMOTE_ACCESS)->remote;

	post(fi_atomic(pair.a->ep, &one, 1, NULL, pair.to_b, remote.address, remote.key,
		       FI_LONG_DOUBLE, FI_SUM, NULL));
	await(pair.a->send_cq, NULL);
	run(WRITE, pair, buffer_new(MIB), MIB, .remote = region_new(pair.b, MIB)->remote);
	check_ok(fi_close(&open_passive(pair.a)->fid));
	nodes_close();
}

static void use_new_objects_in_time(void)
{
	alarm(PATIENCE_MS / 1000);
	use_new_objects();
}

static void fork_with_global_locks_held(struct process *parent, long unused)
{
	check_ok(pthread_atfork(seize_globals, release_globals, NULL));
	divert("pthread_mutex_lock", lock_and_note);
	use_new_objects();
	check(global_count);
	run_in_child(use_new_objects_in_time);
}

api_test(forking, a_child_opens_its_own_objects_whatever_locks_were_held)
{
	if (THREAD_SANITIZER)
		cr_skip_test("ThreadSanitizer allows no thread after a fork of several");
	process_join(process_start(fork_with_global_locks_held, 0));
}
