/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * Peers in other processes. A child is this program executed anew, because a forked copy of a
 * process with threads cannot start libfabric's, and the sanitizers do not support it.
 */
#include "fixture.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <spawn.h>
#include <stdio.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#define CHILD_OPTION "--child"
#define CHILD_CHANNEL STDIN_FILENO

typedef void process_body(struct process *parent, long argument);

static struct process *children;

struct process *process_start(process_body *body, long argument)
{
	struct process *child = calloc(1, sizeof(*child));
	char offset[24], number[24];
	char *arguments[] = {"api", CHILD_OPTION, offset, number, NULL};
	posix_spawn_file_actions_t actions;
	int ends[2];

	check(child);
	/* The program loads at another address each time, but its functions keep their distances.
	 */
	snprintf(offset, sizeof(offset), "%ld", (long)((intptr_t)body - (intptr_t)process_start));
	snprintf(number, sizeof(number), "%ld", argument);
	/* Criterion would take the child for one of its own workers. */
	unsetenv("BXFI_MAP");

	check_ok(socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends));
	check_ok(posix_spawn_file_actions_init(&actions));
	check_ok(posix_spawn_file_actions_adddup2(&actions, ends[1], CHILD_CHANNEL));
	check_ok(posix_spawn(&child->pid, "/proc/self/exe", &actions, NULL, arguments, environ));
	posix_spawn_file_actions_destroy(&actions);
	close(ends[1]);
	child->channel = ends[0];
	child->next = children;
	children = child;
	return child;
}

bool process_run_child(int argc, char **argv)
{
	struct process parent = {.pid = getppid(), .channel = CHILD_CHANNEL};
	struct pollfd channel = {.fd = CHILD_CHANNEL};
	process_body *body;

	if (argc != 4 || strcmp(argv[1], CHILD_OPTION) != 0)
		return false;
	check_ok(prctl(PR_SET_PDEATHSIG, SIGKILL));
	/* A hang-up means that the parent died before that. */
	if (poll(&channel, 1, 0) > 0)
		return true;
	/* NOLINTNEXTLINE(performance-no-int-to-ptr) */
	body = (process_body *)((intptr_t)process_start + strtol(argv[2], NULL, 10));
	body(&parent, strtol(argv[3], NULL, 10));
	fixture_reset();
	return true;
}

void process_tell(struct process *process, const void *data, size_t size)
{
	check_equal(send(process->channel, data, size, MSG_NOSIGNAL), size);
}

static bool has_spoken(const struct process *process)
{
	struct pollfd channel = {.fd = process->channel, .events = POLLIN};

	return poll(&channel, 1, 0) > 0;
}

void process_hear(struct process *process, void *data, size_t size)
{
	wait_until(has_spoken(process));
	if (recv(process->channel, data, size, MSG_WAITALL) != (ssize_t)size)
		fail("process %d ended before it had said %zu bytes", process->pid, size);
}

void process_meet(struct process *process)
{
	char token = 0;

	process_tell(process, &token, 1);
	process_hear(process, &token, 1);
}

fi_addr_t process_connect(struct process *process, struct node *node)
{
	struct sockaddr_storage name;

	process_tell(process, &node->name, sizeof(node->name));
	process_hear(process, &name, sizeof(name));
	return node_insert(node, &name);
}

static int signal_and_wait(const struct process *child, int signal, int options)
{
	int status;

	check_ok(kill(child->pid, signal));
	while (waitpid(child->pid, &status, options) != child->pid)
		check_equal(errno, EINTR);
	return status;
}

void process_stop(struct process *child)
{
	int status = signal_and_wait(child, SIGSTOP, WUNTRACED);

	check(WIFSTOPPED(status));
}

void process_resume(struct process *child)
{
	check_ok(kill(child->pid, SIGCONT));
}

static void forget(struct process *child)
{
	struct process **link = &children;

	while (*link != child)
		link = &(*link)->next;
	*link = child->next;
	close(child->channel);
	free(child);
}

void process_kill(struct process *child)
{
	int status = signal_and_wait(child, SIGKILL, 0);

	forget(child);
	/* A child that failed by itself fails the test, even if nobody waited for it. */
	if (status && !(WIFSIGNALED(status) && WTERMSIG(status) == SIGKILL))
		fail("a child ended with wait status %#x", status);
}

void process_join(struct process *child)
{
	/* A child may hold a whole test. If one of its waits is in vain, it names that wait. */
	double start = wall_seconds() + PATIENCE_MS / 1000.0;
	int status = -1;

	while (waitpid(child->pid, &status, WNOHANG) != child->pid)
		wait_step(__FILE__, __LINE__, "the end of a child", start);
	forget(child);
	if (status)
		fail("a child ended with wait status %#x", status);
}

void processes_kill(void)
{
	while (children)
		process_kill(children);
}
