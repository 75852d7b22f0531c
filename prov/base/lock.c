/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* The slow side of the biased lock. */
#include "base/lock.h"

#include <sched.h>

#include "base/barrier.h"
#include "base/thread.h"

/* Long enough that the mutexes saved pay for a membarrier() by the next stranger. */
#define RUN_FOR_BIAS 256
/* Each favour that is ended doubles the next run, up to this. */
#define RUN_MAX 4096
/* A thread that finds the mutex taken stays away for ever longer, and so leaves the holder its
 * caches. */
#define PAUSES_FIRST 64
#define PAUSES_MAX 1024

void lock_open(struct lock *lock)
{
	barriers_request();
	*lock = (struct lock){.run_needed = RUN_FOR_BIAS, .mutex = PTHREAD_MUTEX_INITIALIZER};
}

void lock_close(struct lock *lock)
{
	pthread_mutex_destroy(&lock->mutex);
}

static void end_favour(struct lock *lock)
{
	size_t seat = load_relaxed(&lock->favourite) % LOCK_SEATS;

	store_relaxed(&lock->favourite, 0);
	store_relaxed(&lock->favoured[seat], false);
	barrier_force(BARRIER_PROCESS);
	/* Pairs with the releases in lock.h. */
	while (load_acquire(&lock->inside[seat]))
		sched_yield();
	lock->run_needed = min_size(2 * (size_t)lock->run_needed, RUN_MAX);
}

static void take_mutex(pthread_mutex_t *mutex)
{
	for (int pauses = PAUSES_FIRST; pauses <= PAUSES_MAX; pauses *= 2) {
		if (!pthread_mutex_trylock(mutex))
			return;
		for (int i = 0; i < pauses; i++)
			cpu_relax();
	}
	pthread_mutex_lock(mutex);
}

void lock_acquire_mutex(struct lock *lock)
{
	uintptr_t self = thread_identity();

	take_mutex(&lock->mutex);
	if (load_relaxed(&lock->favourite))
		end_favour(lock);
	lock->by_mutex = true;
	lock->run++;
	if (lock->last == self)
		return;
	/* The tracer's clock could otherwise be read before the last holder read it. */
	cpu_finish_instructions();
	lock->run = 0;
	lock->last = self;
	for (size_t seat = 0; seat < LOCK_SEATS; seat++)
		if (lock->seats[seat] == self)
			lock->seats[seat] = 0;
}

static void begin_favour(struct lock *lock)
{
	for (size_t seat = 0; seat < LOCK_SEATS; seat++) {
		if (!lock->seats[seat] || lock->seats[seat] == lock->last) {
			lock->seats[seat] = lock->last;
			store_relaxed(&lock->favourite, lock->last + seat);
			store_relaxed(&lock->favoured[seat], true);
			return;
		}
	}
}

void lock_release_mutex(struct lock *lock)
{
	if (lock->run >= lock->run_needed) {
		lock->run = 0;
		/* ThreadSanitizer cannot see the ordering that membarrier() gives. */
		if (!THREAD_SANITIZER && barrier_is_registered(BARRIER_PROCESS) &&
		    !thread_is_ours())
			begin_favour(lock);
	}
	lock->by_mutex = false;
	pthread_mutex_unlock(&lock->mutex);
}
