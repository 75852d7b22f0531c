/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Tests of core/counter. */
#include "core/counter.h"

#include "unit.h"

#define THREADS 3
#define ADDITIONS 20000

static atomic_int runs;

static void count_run(struct task *task, bool readable)
{
	runs++;
}

static void *add_many(void *counter)
{
	for (int i = 0; i < ADDITIONS; i++)
		counter_add(counter, 1);
	return NULL;
}

Test(counter, no_thread_loses_an_addition)
{
	pthread_t threads[THREADS];
	struct counter counter;

	cr_assert_eq(counter_open(&counter, false, NULL), 0);
	for (int i = 0; i < THREADS; i++)
		cr_assert_eq(pthread_create(&threads[i], NULL, add_many, &counter), 0);
	for (int i = 0; i < THREADS; i++)
		pthread_join(threads[i], NULL);
	cr_assert_eq(counter_value(&counter), THREADS * ADDITIONS);
	counter_close(&counter);
}

Test(counter, it_rings_at_the_lowest_threshold_and_at_any_error)
{
	struct counter counter;

	cr_assert_eq(counter_open(&counter, false, NULL), 0);
	counter_add(&counter, 1);
	counter_arm(&counter, 3, false);
	counter_arm(&counter, 9, false);

	uint32_t ticket = waker_ticket(&counter.waker);

	counter_add(&counter, 1);
	cr_assert_eq(waker_ticket(&counter.waker), ticket);
	counter_add(&counter, 1);
	counter_add(&counter, 1);
	cr_assert_eq(waker_ticket(&counter.waker), ticket + 1);
	counter_arm(&counter, 9, false);
	counter_add_error(&counter, 2);
	cr_assert_eq(waker_ticket(&counter.waker), ticket + 2);
	cr_assert(counter_value(&counter) == 4 && counter_errors(&counter) == 2);
	counter_close(&counter);
}

Test(counter, a_watching_task_is_scheduled_once_at_its_threshold)
{
	struct counter counter;
	struct task task;

	cr_assert_eq(counter_open(&counter, false, NULL), 0);
	cr_assert_eq(task_start(&task, -1, count_run), 0);
	counter_watch(&counter, 2, &task);
	counter_add(&counter, 1);
	cr_assert(counter.task == &task && !runs);
	counter_add(&counter, 1);
	cr_assert(!counter.task);
	wait_until(runs == 1);
	task_stop(&task);
	service_stop();
	counter_close(&counter);
}
