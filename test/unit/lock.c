/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Tests of base/lock. */
#include "base/lock.h"

#include <sched.h>
#include <signal.h>
#include <stdalign.h>
#include <unistd.h>

#include "base/barrier.h"
#include "base/thread.h"
#include "unit.h"

#define LONG_RUN 10000
#define OTHERS 3
#define VISITS 100

static struct lock lock;
static volatile uint64_t guarded;
static atomic_int finished;

/* Beside other threads, the barriers are registered in the background. */
static void open_lock(void)
{
	lock_open(&lock);
	while (barriers_are_allowed() && !barrier_is_registered(BARRIER_PROCESS))
		sched_yield();
}

static void increment(int times)
{
	while (times--) {
		lock_acquire(&lock);

		uint64_t before = guarded;

		cpu_relax();
		guarded = before + 1;
		lock_release(&lock);
	}
}

static bool has_bias(void)
{
	bool biased = lock_try_biased(&lock);

	if (biased)
		lock_release_biased(&lock);
	return biased;
}

static void *run_long(void *ours)
{
	if (ours)
		thread_mark_ours();
	increment(LONG_RUN);
	return has_bias() ? &lock : NULL;
}

static bool other_thread_wins_bias(bool ours)
{
	pthread_t thread;
	void *biased;

	cr_assert_eq(pthread_create(&thread, NULL, run_long, ours ? &lock : NULL), 0);
	pthread_join(thread, &biased);
	return biased;
}

Test(lock, is_biased_to_the_application_thread_with_the_last_long_run)
{
	if (THREAD_SANITIZER || !barriers_are_allowed())
		cr_skip_test("there is no bias under ThreadSanitizer or without membarrier");
	open_lock();
	cr_assert_not(other_thread_wins_bias(true));
	cr_assert_not(has_bias());
	increment(LONG_RUN);
	cr_assert(has_bias());
	for (int i = 0; i < 2 * LOCK_SLOTS; i++) {
		cr_assert(other_thread_wins_bias(false));
		cr_assert_not(has_bias());
		increment(LONG_RUN);
		cr_assert(has_bias());
	}
	cr_assert_not(other_thread_wins_bias(true));
	cr_assert_not(has_bias(), "another thread revokes the bias");
	increment(LONG_RUN);
	cr_assert(has_bias());
	lock_close(&lock);
}

static void *run_long_as(void *thread)
{
	*(pid_t *)thread = gettid();
	return run_long(NULL);
}

/* Stacks of their own give the threads different identities. */
Test(lock, threads_that_have_exited_leave_their_slots_to_later_ones)
{
	static alignas(4096) char stacks[2 * LOCK_SLOTS][256 * KIB];

	open_lock();
	increment(LONG_RUN);
	if (!has_bias())
		cr_skip_test("there is no bias under ThreadSanitizer or without membarrier");
	for (size_t i = 0; i < ARRAY_SIZE(stacks); i++) {
		pthread_attr_t attributes;
		pthread_t thread;
		void *won = NULL;
		pid_t id = 0;

		pthread_attr_init(&attributes);
		pthread_attr_setstack(&attributes, stacks[i], sizeof(stacks[i]));
		cr_assert_eq(pthread_create(&thread, &attributes, run_long_as, &id), 0);
		pthread_join(thread, &won);
		pthread_attr_destroy(&attributes);
		cr_assert(won, "thread %zu gets the bias", i);
		while (!tgkill(getpid(), id, 0))
			sched_yield();
	}
}

/* The pauses let the bias come back, so that visits have to take it away. Some win it. */
static void *visit(void *unused)
{
	for (int i = 0; i < VISITS; i++) {
		increment(i % 10 ? 10 : LONG_RUN);
		usleep(200);
	}
	finished++;
	return NULL;
}

Test(lock, excludes_other_threads_while_biased)
{
	pthread_t threads[OTHERS];
	uint64_t own = LONG_RUN;

	open_lock();
	increment(LONG_RUN);
	for (int i = 0; i < OTHERS; i++)
		cr_assert_eq(pthread_create(&threads[i], NULL, visit, NULL), 0);
	for (; finished < OTHERS; own += LONG_RUN)
		increment(LONG_RUN);
	for (int i = 0; i < OTHERS; i++)
		pthread_join(threads[i], NULL);
	cr_assert_eq(guarded, own + OTHERS * (VISITS / 10) * (9 * 10 + LONG_RUN));
	lock_close(&lock);
}

static void *hold_with_bias(void *state)
{
	increment(LONG_RUN);
	lock_acquire(&lock);
	*(atomic_int *)state = lock.by_mutex ? -1 : 1;
	while (*(atomic_int *)state != 2)
		cpu_relax();
	cr_expect(lock_is_held(&lock));
	lock_release(&lock);
	return NULL;
}

Test(lock, the_late_try_of_a_former_owner_leaves_the_present_one_inside)
{
	atomic_int state = 0;
	pthread_t thread;

	open_lock();
	increment(LONG_RUN);
	if (!has_bias())
		cr_skip_test("there is no bias under ThreadSanitizer or without membarrier");

	size_t slot = lock.owner % LOCK_SLOTS;

	cr_assert_eq(pthread_create(&thread, NULL, hold_with_bias, &state), 0);
	while (!state)
		cpu_relax();
	cr_expect_eq(state, 1);
	/* What lock_try_biased() does behind its first check. */
	lock.inside[slot] = true;
	cr_expect_not(lock.biased[slot]);
	lock.inside[slot] = false;
	state = 2;
	pthread_join(thread, NULL);
}
