/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* The slow side of the biased lock. */
#include "base/lock.h"

#include <errno.h>
#include <sched.h>
#include <signal.h>
#include <unistd.h>

#include "base/barrier.h"
#include "base/thread.h"

/* Long enough that the mutexes saved pay for a membarrier() by the next other thread. */
#define RUN_FOR_BIAS 256
/* Each revocation doubles the next run, up to this. */
#define RUN_MAX 4096
/* Exponential back-off at a contended mutex, which leaves the holder its cache lines. */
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

static void revoke_bias(struct lock *lock)
{
	size_t slot = load_relaxed(&lock->owner) % LOCK_SLOTS;

	store_relaxed(&lock->owner, 0);
	store_relaxed(&lock->biased[slot], false);
	barrier_force(BARRIER_PROCESS);
	/* Pairs with the releases in lock.h. */
	while (load_acquire(&lock->inside[slot]))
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

static void enter(struct lock *lock)
{
	uintptr_t self = thread_identity();

	if (load_relaxed(&lock->owner))
		revoke_bias(lock);
	lock->by_mutex = true;
	lock->run++;
	if (lock->last == self)
		return;
	/* The tracer's clock could otherwise be read before the last holder read it. */
	cpu_finish_instructions();
	lock->run = 0;
	lock->last = self;
	for (size_t slot = 0; slot < LOCK_SLOTS; slot++)
		if (lock->slots[slot] == self)
			lock->slots[slot] = 0;
}

void lock_acquire_mutex(struct lock *lock)
{
	take_mutex(&lock->mutex);
	enter(lock);
}

bool lock_try_mutex(struct lock *lock)
{
	if (pthread_mutex_trylock(&lock->mutex))
		return false;
	enter(lock);
	return true;
}

/* LOCK_SLOTS if there is none. */
static size_t find_slot(const struct lock *lock)
{
	size_t slot;

	for (slot = 0; slot < LOCK_SLOTS; slot++)
		if (!lock->slots[slot] || lock->slots[slot] == lock->last)
			return slot;
	for (slot = 0; slot < LOCK_SLOTS; slot++)
		if (tgkill(getpid(), lock->threads[slot], 0) && errno == ESRCH)
			break;
	return slot;
}

static void grant_bias(struct lock *lock)
{
	size_t slot = find_slot(lock);

	if (slot == LOCK_SLOTS)
		return;
	lock->slots[slot] = lock->last;
	lock->threads[slot] = gettid();
	store_relaxed(&lock->owner, lock->last + slot);
	store_relaxed(&lock->biased[slot], true);
}

void lock_release_mutex(struct lock *lock)
{
	if (lock->run >= lock->run_needed) {
		lock->run = 0;
		/* ThreadSanitizer cannot see the ordering that membarrier() gives. */
		if (!THREAD_SANITIZER && barrier_is_registered(BARRIER_PROCESS) &&
		    !thread_is_ours())
			grant_bias(lock);
	}
	lock->by_mutex = false;
	pthread_mutex_unlock(&lock->mutex);
}
