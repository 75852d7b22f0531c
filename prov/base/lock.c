/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* The slow side of the biased lock. */
#include "base/lock.h"

#include <linux/membarrier.h>
#include <sched.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/thread.h"

/* Long enough that the mutexes saved pay for a membarrier() by the next stranger. */
#define RUN_FOR_BIAS 256

static bool bias_possible;

static void register_barrier(void)
{
	/* ThreadSanitizer cannot see the ordering that membarrier() gives. */
	bias_possible = !THREAD_SANITIZER &&
			!syscall(SYS_membarrier, MEMBARRIER_CMD_REGISTER_PRIVATE_EXPEDITED, 0, 0);
}

void lock_open(struct lock *lock)
{
	static pthread_once_t once = PTHREAD_ONCE_INIT;

	pthread_once(&once, register_barrier);
	*lock = (struct lock){.mutex = PTHREAD_MUTEX_INITIALIZER};
}

void lock_close(struct lock *lock)
{
	pthread_mutex_destroy(&lock->mutex);
}

static void suspend_bias(struct lock *lock)
{
	store_relaxed(&lock->biased, false);
	syscall(SYS_membarrier, MEMBARRIER_CMD_PRIVATE_EXPEDITED, 0, 0);
	/* Pairs with the releases of "inside" in lock.h. */
	while (load_acquire(&lock->inside))
		sched_yield();
}

void lock_acquire_mutex(struct lock *lock)
{
	void *self = __builtin_thread_pointer();

	pthread_mutex_lock(&lock->mutex);
	if (load_relaxed(&lock->biased))
		suspend_bias(lock);
	/* The tracer's clock could otherwise be read before the last holder read it. */
	if (lock->last != self)
		cpu_finish_instructions();
	lock->by_mutex = true;
	lock->run = lock->last == self ? lock->run + 1 : 0;
	lock->last = self;
}

void lock_release_mutex(struct lock *lock)
{
	if (lock->run >= RUN_FOR_BIAS && bias_possible) {
		/* A second favourite could overwrite "inside" under the first. */
		if (!load_relaxed(&lock->favourite) && !thread_is_ours())
			store_relaxed(&lock->favourite, lock->last);
		store_relaxed(&lock->biased, load_relaxed(&lock->favourite) == lock->last);
		lock->run = 0;
	}
	lock->by_mutex = false;
	pthread_mutex_unlock(&lock->mutex);
}
