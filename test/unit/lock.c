/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Tests of base/lock. */
#include "base/lock.h"

#include <sched.h>

#include "base/barrier.h"
#include "base/thread.h"
#include "unit.h"

#define LONG_RUN 10000
#define STRANGERS 3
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

static bool is_favoured(void)
{
	bool favoured = lock_try_biased(&lock);

	if (favoured)
		lock_release_biased(&lock);
	return favoured;
}

static void *run_long(void *ours)
{
	if (ours)
		thread_mark_ours();
	increment(LONG_RUN);
	return is_favoured() ? &lock : NULL;
}

static bool other_thread_wins_favour(bool ours)
{
	pthread_t thread;
	void *favoured;

	cr_assert_eq(pthread_create(&thread, NULL, run_long, ours ? &lock : NULL), 0);
	pthread_join(thread, &favoured);
	return favoured;
}

Test(lock, favours_whichever_application_thread_has_had_the_last_long_run)
{
	if (THREAD_SANITIZER || !barriers_are_allowed())
		cr_skip_test("there is no bias under ThreadSanitizer or without membarrier");
	open_lock();
	cr_assert_not(other_thread_wins_favour(true));
	cr_assert_not(is_favoured());
	increment(LONG_RUN);
	cr_assert(is_favoured());
	for (int i = 0; i < 2 * LOCK_SEATS; i++) {
		cr_assert(other_thread_wins_favour(false));
		cr_assert_not(is_favoured());
		increment(LONG_RUN);
		cr_assert(is_favoured());
	}
	cr_assert_not(other_thread_wins_favour(true));
	cr_assert_not(is_favoured(), "a stranger ends the favour");
	increment(LONG_RUN);
	cr_assert(is_favoured());
	lock_close(&lock);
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

Test(lock, excludes_strangers_from_the_favourite)
{
	pthread_t threads[STRANGERS];
	uint64_t own = LONG_RUN;

	open_lock();
	increment(LONG_RUN);
	for (int i = 0; i < STRANGERS; i++)
		cr_assert_eq(pthread_create(&threads[i], NULL, visit, NULL), 0);
	for (; finished < STRANGERS; own += LONG_RUN)
		increment(LONG_RUN);
	for (int i = 0; i < STRANGERS; i++)
		pthread_join(threads[i], NULL);
	cr_assert_eq(guarded, own + STRANGERS * (VISITS / 10) * (9 * 10 + LONG_RUN));
	lock_close(&lock);
}

static void *hold_as_favourite(void *state)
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

Test(lock, the_late_try_of_a_former_favourite_leaves_the_present_one_inside)
{
	atomic_int state = 0;
	pthread_t thread;

	open_lock();
	increment(LONG_RUN);
	if (!is_favoured())
		cr_skip_test("there is no bias under ThreadSanitizer or without membarrier");

	size_t seat = lock.favourite % LOCK_SEATS;

	cr_assert_eq(pthread_create(&thread, NULL, hold_as_favourite, &state), 0);
	while (!state)
		cpu_relax();
	cr_expect_eq(state, 1);
	/* What lock_try_biased() does behind its first check. */
	lock.inside[seat] = true;
	cr_expect_not(lock.favoured[seat]);
	lock.inside[seat] = false;
	state = 2;
	pthread_join(thread, NULL);
}
