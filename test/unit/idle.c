/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* How a thread's time between events is sorted. Only lower bounds hold on a busy machine. */
#include "trace/idle.h"

#include <pthread.h>
#include <sched.h>

#include "unit.h"

static struct idle_account account;
static struct {
	uint64_t idle;
	uint64_t preempted;
	unsigned int reports[TRACE_IDLE_ASLEEP + 1];
} seen;

TestSuite(idle, .init = idle_configure);

static void note(enum trace_idle_state state)
{
	struct fi_weft_event events[IDLE_EVENTS_MAX];

	for (size_t i = idle_note(&account, state, events); i--;) {
		if (events[i].type == TRACE_PREEMPTED) {
			cr_assert_leq(events[i].size, events[i].tag);
			seen.preempted += events[i].size;
		} else {
			seen.idle += events[i].size;
			seen.reports[events[i].number]++;
		}
	}
}

Test(idle, work_between_polls_is_not_waiting)
{
	uint64_t start = clock_now();

	note(TRACE_IDLE_ENDED);
	note(TRACE_IDLE_POLLING);
	usleep(20000);
	note(TRACE_IDLE_POLLING);
	usleep(20000);
	note(TRACE_IDLE_ENDED);
	cr_assert_geq(clock_now() - start, seen.idle + seen.preempted + 30 * MILLISECOND);
}

Test(idle, a_blocking_call_is_waiting_and_is_reported_once)
{
	note(TRACE_IDLE_ENDED);
	note(TRACE_IDLE_ASLEEP);
	usleep(20000);
	note(TRACE_IDLE_POLLING);
	cr_assert_eq(seen.reports[TRACE_IDLE_ASLEEP], 1);
	note(TRACE_IDLE_ENDED);
	cr_assert_geq(seen.idle, 20 * MILLISECOND);
}

Test(idle, a_long_wait_is_reported_while_it_lasts_ever_more_rarely)
{
	uint64_t start = clock_now();

	note(TRACE_IDLE_ENDED);
	for (; seen.reports[TRACE_IDLE_POLLING] < 3; usleep(100))
		note(TRACE_IDLE_POLLING);
	cr_assert_geq(clock_now() - start, 4 * TRACE_IDLE_LONG);
}

static atomic_bool done;

static void *spin(void *unused)
{
	while (!done)
		continue;
	return NULL;
}

Test(idle, a_thread_that_shares_its_processor_is_preempted)
{
	pthread_t rival;
	cpu_set_t one;

	if (access("/proc/thread-self/schedstat", R_OK))
		cr_skip_test("this kernel keeps no scheduler statistics");
	CPU_ZERO(&one);
	CPU_SET(sched_getcpu(), &one);
	cr_assert_eq(sched_setaffinity(0, sizeof(one), &one), 0);
	cr_assert_eq(pthread_create(&rival, NULL, spin, NULL), 0);
	for (int i = 0; i < 100000 && !seen.preempted; i++) {
		sched_yield();
		note(TRACE_IDLE_ENDED);
	}
	done = true;
	pthread_join(rival, NULL);
	cr_assert_gt(seen.preempted, 0);
	cr_assert_eq(seen.idle, 0);
}
