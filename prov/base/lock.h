/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * A mutex that is free of atomic instructions for the one thread that keeps taking it.
 *
 * A thread that takes a lock many times in a row becomes the owner of its bias, and then enters
 * with a plain store and a load. Any other thread takes the mutex, revokes the bias, forces a
 * barrier on the owner with membarrier(2) and waits for it to leave. All use the mutex until the
 * next long run. So the lock is safe under every threading level. It is not recursive.
 *
 * A former owner may have been preempted just before its store, and make it at any later time.
 * So each has a slot of its own to store to, until it is next seen at the mutex or has exited.
 */
#pragma once

#include <assert.h>
#include <pthread.h>

#include "base/compiler.h"

#define LOCK_SLOTS 8

struct lock {
	/* The owner's identity plus its slot, or 0. Identities are multiples of LOCK_SLOTS. */
	_Atomic uintptr_t owner;
	/* By slot: that thread holds the lock without the mutex, or is trying to. */
	union {
		atomic_bool inside[LOCK_SLOTS];
		_Atomic uint64_t all_inside;
	};
	atomic_bool biased[LOCK_SLOTS]; /* true at most at the slot in "owner" */
	bool by_mutex;			/* how the present holder came in */
	unsigned int run;		/* how many times in a row "last" has taken the mutex */
	unsigned int run_needed;
	uintptr_t last;
	uintptr_t slots[LOCK_SLOTS];
	pid_t threads[LOCK_SLOTS];
	pthread_mutex_t mutex;
};

void lock_open(struct lock *lock);
void lock_close(struct lock *lock);
void lock_acquire_mutex(struct lock *lock);
bool lock_try_mutex(struct lock *lock);
void lock_release_mutex(struct lock *lock);

/* Succeeds only for the bias's owner. Pair with lock_release_biased() or lock_release(). */
ALWAYS_INLINE bool lock_try_biased(struct lock *lock)
{
	uintptr_t slot = load_relaxed(&lock->owner) ^ thread_identity();

	if (unlikely(slot >= LOCK_SLOTS))
		return false;
	store_relaxed(&lock->inside[slot], true);
	/* The processor's half of this fence is the membarrier() of whoever revokes the bias. */
	atomic_signal_fence(memory_order_seq_cst);
	if (likely(load_relaxed(&lock->biased[slot])))
		return true;
	/* Or the compiler would spend an instruction, above, on keeping the address. */
	__asm__("" : "+r"(slot));
	store_release(&lock->inside[slot], false);
	return false;
}

/* Any other slot that is marked is a former owner's, whose try is about to fail. */
ALWAYS_INLINE void lock_release_biased(struct lock *lock)
{
	store_release(&lock->all_inside, 0);
}

ALWAYS_INLINE void lock_acquire(struct lock *lock)
{
	if (!lock_try_biased(lock))
		lock_acquire_mutex(lock);
}

ALWAYS_INLINE void lock_release(struct lock *lock)
{
	if (unlikely(lock->by_mutex))
		lock_release_mutex(lock);
	else
		lock_release_biased(lock);
}

/* Only the holder gets an answer that cannot change. */
static inline bool lock_is_held(struct lock *lock)
{
	return lock->last == thread_identity() &&
	       (lock->by_mutex || load_relaxed(&lock->all_inside));
}

#define lock_assert_held(lock) assert(lock_is_held(lock))
