/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* The tracer's clock, between threads. */
#include "trace/ticks.h"

#include <pthread.h>

#include "unit.h"

static _Atomic uint64_t published;
static atomic_bool finished;

static void *publish_times(void *unused)
{
	while (!finished)
		atomic_store_explicit(&published, ticks_now(), memory_order_release);
	return NULL;
}

Test(ticks, an_event_is_no_earlier_than_one_that_its_thread_has_seen)
{
	pthread_t thread;
	size_t early = 0;

	ticks_choose();
	cr_assert_eq(pthread_create(&thread, NULL, publish_times, NULL), 0);
	while (!published)
		continue;
	for (int i = 0; i < 2000000; i++) {
		uint64_t seen = atomic_load_explicit(&published, memory_order_acquire);

		early += ticks_now() < seen;
	}
	finished = true;
	pthread_join(thread, NULL);
	cr_assert_eq(early, 0, "%zu readings were early", early);
}
