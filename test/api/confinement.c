/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Peers that are refused system calls, or live in namespaces of their own, as in containers. */
#include "trouble.h"

#include <errno.h>
#include <sched.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/mount.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#define STREAM 12
#define STREAM_SIZE RENDEZVOUS_SIZE

/* Large messages both ways. Each call is refused from that message on, if there is one. */
static void stream(struct process *other, long no_read_from, long no_write_from)
{
	struct node *node = node_open(NULL);
	fi_addr_t peer = process_connect(other, node);
	uint8_t *in = buffer_new(STREAM_SIZE);

	for (long i = 0; i < STREAM; i++)
		start(SEND, node, peer, buffer_patterned(STREAM_SIZE, i), STREAM_SIZE);
	for (long i = 0; i < STREAM; i++) {
		start(RECEIVE, node, peer, in, STREAM_SIZE);
		if (i == no_read_from)
			refuse_call(SYS_process_vm_readv);
		if (i == no_write_from)
			refuse_call(SYS_process_vm_writev);
		await(node->receive_cq, NULL);
		check_pattern(in, STREAM_SIZE, i);
	}
	await_many(node->send_cq, STREAM);
	process_meet(other);
	node_close(node);
	buffers_free();
}

static void stream_confined(struct process *parent, long round)
{
	uint64_t random = random_seed() + round;
	long read_from = (long)(random_next(&random) % STREAM);
	long write_from = (long)(random_next(&random) % STREAM);

	stream(parent, round % 3 == 1 ? -1 : read_from, round % 3 == 2 ? -1 : write_from);
}

api_test(confinement, copies_between_processes_may_be_refused_at_any_time)
{
	trouble_begin();
	for (size_t round = 0; round < rounds_of(3, 1, 150, 3); round++) {
		struct process *child = process_start(stream_confined, (long)round);

		in_case("round %zu", round);
		stream(child, -1, -1);
		process_join(child);
	}
}

static void serve_confined(struct process *parent, long unused)
{
	refuse_call(SYS_process_vm_readv);
	refuse_call(SYS_process_vm_writev);
	refuse_call(SYS_membarrier);
	refuse_call(SYS_userfaultfd);
	serve(parent, 0);
}

api_test(confinement, a_peer_needs_neither_copies_nor_membarrier_nor_userfaultfd)
{
	trouble_begin();

	struct process *child = process_start(serve_confined, 0);
	struct server server = server_meet(child, node_open(NULL));

	server_exercise(&server);
	/* It falls asleep between these, and must be woken for each. */
	for (uint64_t i = 0; i < rounds_of(200, 10, 5000, 500); i++)
		check_ok(server_echo(&server, 8, i));
	server_dismiss(&server);
}

static void send_from_replaced_pages(struct process *parent, long unused)
{
	refuse_call(SYS_userfaultfd);
	refuse_call(SYS_membarrier);

	struct pair pair = pair_open(NULL);
	uint8_t *out = buffer_new(STREAM_SIZE), *in = buffer_new(STREAM_SIZE);

	for (uint64_t seed = 0; seed < 3; seed++) {
		map_anew(out, STREAM_SIZE);
		map_anew(in, STREAM_SIZE);
		pattern_fill(out, STREAM_SIZE, seed);
		start(RECEIVE, pair.b, ANY, in, STREAM_SIZE);
		run(SEND, pair, out, STREAM_SIZE);
		await(pair.b->receive_cq, NULL);
		check_pattern(in, STREAM_SIZE, seed);
	}
}

api_test(confinement, without_userfaultfd_no_registration_goes_stale)
{
	trouble_begin();
	process_join(process_start(send_from_replaced_pages, 0));
}

/* Tells the parent whether it was permitted. */
static bool enter(struct process *parent, int namespaces)
{
	int error = unshare(namespaces) ? errno : 0;

	if (!error && namespaces & CLONE_NEWNS &&
	    mount("none", "/", "none", MS_REC | MS_PRIVATE, NULL))
		error = errno;
	process_tell(parent, &error, sizeof(error));
	return !error;
}

static void exercise_in_namespace(void (*body)(struct process *parent, long argument))
{
	struct process *child = process_start(body, 0);
	int error;

	process_hear(child, &error, sizeof(error));
	if (error) {
		process_join(child);
		cr_skip_test("new namespaces are not permitted: %s", strerror(error));
	}

	struct server server = server_meet(child, node_open(NULL));

	server_exercise(&server);
	server_dismiss(&server);
}

/* The devices of the verbs link must stay, so there /dev/shm is only made useless. */
static void serve_without_dev_shm(struct process *parent, long unused)
{
	if (!enter(parent, CLONE_NEWNS))
		return;
	check_ok(mount("none", on_verbs() ? "/dev/shm" : "/dev", "tmpfs", MS_RDONLY, "size=4k"));
	check(access("/dev/shm", W_OK) != 0);
	serve(parent, 0);
}

api_test(confinement, a_peer_needs_no_dev_shm)
{
	trouble_begin();
	if (geteuid())
		cr_skip_test("only root can hide /dev/shm and stay the same user");
	exercise_in_namespace(serve_without_dev_shm);
}

static void serve_as_process_one(struct process *parent, long unused)
{
	if (!enter(parent, CLONE_NEWPID))
		return;

	pid_t child = fork();
	int status;

	check(child >= 0);
	if (!child) {
		check_ok(prctl(PR_SET_PDEATHSIG, SIGKILL));
		check_equal(getpid(), 1);
		serve(parent, 0);
		fixture_reset();
		_exit(0);
	}
	check_equal(waitpid(child, &status, 0), child);
	/* A leak check would need a new process, and the namespace has ended. */
	_exit(status != 0);
}

api_test(confinement, a_peer_may_have_a_pid_namespace_of_its_own)
{
	trouble_begin();
	if (geteuid())
		cr_skip_test("only root can make a PID namespace and stay the same user");
	exercise_in_namespace(serve_as_process_one);
}
