/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* membarrier(2), and the registration that it needs. */
#include "base/barrier.h"

#include <linux/membarrier.h>
#include <sys/single_threaded.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/compiler.h"
#include "base/thread.h"

static atomic_bool registered[BARRIER_HOST + 1];

static bool command(int number)
{
	return !syscall(SYS_membarrier, number, 0, 0);
}

static void barriers_register(void)
{
	registered[BARRIER_HOST] = command(MEMBARRIER_CMD_REGISTER_GLOBAL_EXPEDITED);
	registered[BARRIER_PROCESS] = command(MEMBARRIER_CMD_REGISTER_PRIVATE_EXPEDITED);
}

static void *register_aside(void *unused)
{
	barriers_register();
	return NULL;
}

void barriers_request(void)
{
	/* A child that was forked meanwhile must ask again. */
	static _Atomic pid_t asked_by;
	pthread_t thread;

	if (registered[BARRIER_PROCESS] || atomic_exchange(&asked_by, getpid()) == getpid())
		return;
	if (__libc_single_threaded || thread_start(&thread, "weft-barriers", register_aside, NULL))
		barriers_register();
	else
		pthread_detach(thread);
}

bool barrier_is_registered(enum barrier_scope scope)
{
	return registered[scope];
}

bool barriers_are_allowed(void)
{
	return syscall(SYS_membarrier, MEMBARRIER_CMD_QUERY, 0, 0) > 0;
}

void barrier_force(enum barrier_scope scope)
{
	command(scope == BARRIER_HOST ? MEMBARRIER_CMD_GLOBAL_EXPEDITED
				      : MEMBARRIER_CMD_PRIVATE_EXPEDITED);
}
