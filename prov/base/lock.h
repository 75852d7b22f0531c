/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * A mutex that is free of atomic instructions for the one thread that keeps taking it.
 *
 * The first thread to take a lock many times in a row becomes its favourite, for good. While the
 * bias is on, the favourite enters with a plain store and a load. Any other thread takes the
 * mutex, turns the bias off, forces a barrier on the favourite with membarrier(2) and waits for it
 * to leave. The favourite then uses the mutex too, until another long run turns the bias back on.
 * So the lock is safe under every threading level. It is not recursive.
 */
#pragma once

#include <assert.h>
#include <pthread.h>

#include "base/compiler.h"

struct lock {
	_Atomic(void *) favourite;
	atomic_bool biased;
	atomic_bool inside; /* the favourite holds the lock without the mutex, or is trying to */
	bool by_mutex;	    /* how the present holder came in */
	unsigned int run;   /* how many times in a row "last" has taken the mutex */
	void *last;
	pthread_mutex_t mutex;
};

void lock_open(struct lock *lock);
void lock_close(struct lock *lock);
void lock_acquire_mutex(struct lock *lock);
void lock_release_mutex(struct lock *lock);

/* Succeeds only for the favourite. Pair with lock_release_biased() or lock_release(). */
ALWAYS_INLINE bool lock_try_biased(struct lock *lock)
{
	if (unlikely(load_relaxed(&lock->favourite) != __builtin_thread_pointer()))
		return false;
	store_relaxed(&lock->inside, true);
	/* The processor's half of this fence is the membarrier() of whoever clears "biased". */
	atomic_signal_fence(memory_order_seq_cst);
	if (likely(load_relaxed(&lock->biased)))
		return true;
	store_release(&lock->inside, false);
	return false;
}

ALWAYS_INLINE void lock_release_biased(struct lock *lock)
{
	store_release(&lock->inside, false);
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
	void *self = __builtin_thread_pointer();

	if (lock->by_mutex)
		return lock->last == self;
	return load_relaxed(&lock->favourite) == self && load_relaxed(&lock->inside);
}

#define lock_assert_held(lock) assert(lock_is_held(lock))
