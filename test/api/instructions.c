/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Steps a child from one signal to the next, since a virtual machine may have no counters. */
#include "instructions.h"

#include <errno.h>
#include <signal.h>
#include <sys/ptrace.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#include "trouble.h"

#define CALLS 8
/* It stops a traced thread, and does nothing to another. */
#define MARK SIGURG

/* The vDSO's starts again whenever the kernel's tick falls into it: always, if steps are slow. */
static int read_clock(clockid_t clock, struct timespec *time)
{
	return (int)syscall(SYS_clock_gettime, clock, time);
}

void instructions_show(struct process *parent, void (*call)(void *argument), void *argument)
{
	divert("clock_gettime", read_clock);
	process_meet(parent);
	check_ok(raise(MARK));
	for (int i = 0; i < CALLS; i++) {
		call(argument);
		check_ok(raise(MARK));
	}
}

static bool stops_at_mark(pid_t child)
{
	int status;

	check_equal(waitpid(child, &status, 0), child);
	check(WIFSTOPPED(status));
	return WSTOPSIG(status) == MARK;
}

size_t instructions_count(struct process *child)
{
	size_t fewest = SIZE_MAX;

	if (ptrace(PTRACE_SEIZE, child->pid, NULL, NULL))
		cr_skip_test("ptrace is refused: %s", strerror(errno));
	process_meet(child);
	check(stops_at_mark(child->pid));
	for (int i = 0; i < CALLS; i++) {
		size_t steps = 0;

		do {
			check_ok(ptrace(PTRACE_SINGLESTEP, child->pid, NULL, NULL));
			steps++;
		} while (!stops_at_mark(child->pid));
		fewest = steps < fewest ? steps : fewest;
		/* A phase of a few milliseconds, such as spinning beside a busy thread, must not
		 * see all. */
		usleep(1000);
	}
	check_ok(ptrace(PTRACE_DETACH, child->pid, NULL, NULL));
	return fewest;
}
