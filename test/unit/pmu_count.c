/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * Tests of counting and sampling, with a spinning thread on each CPU. Time here is the CPU time
 * that the spinners have received, so the load on the machine does not matter.
 */
#include <errno.h>
#include <pthread.h>
#include <sched.h>
#include <stdlib.h>
#include <string.h>

#include "trace/pmu.h"
#include "trace/pmu_group.h"
#include "unit.h"
#include "weft/stat/pmu_sampler.h"

#define SLICES 8
#define SLICE (15 * MILLISECOND)
#define PERIOD 500000

struct spinner {
	pthread_t thread;
	clockid_t clock;
	_Atomic pid_t id;
	int cpu;
	struct pmu_group group;
	struct pmu_sampler sampler;
	struct pmu_reading latest;
	uint64_t slice_start;
};

static struct spinner *spinners;
static size_t spinner_count;
static atomic_bool stopping;

#define for_each_spinner(spinner) \
	for (struct spinner *spinner = spinners; spinner < spinners + spinner_count; spinner++)

static uint64_t cpu_time(clockid_t clock)
{
	struct timespec time = {0};

	clock_gettime(clock, &time);
	return (uint64_t)time.tv_sec * SECOND + (uint64_t)time.tv_nsec;
}

static void *spin(void *spinner)
{
	((struct spinner *)spinner)->id = gettid();
	while (!stopping)
		continue;
	return NULL;
}

static void start_spinners(void)
{
	cpu_set_t allowed;

	cr_assert_eq(sched_getaffinity(0, sizeof(allowed), &allowed), 0);
	spinners = calloc(CPU_SETSIZE, sizeof(*spinners));
	cr_assert(spinners);
	for (int cpu = 0; cpu < CPU_SETSIZE; cpu++) {
		struct spinner *spinner = &spinners[spinner_count];
		cpu_set_t one;

		if (!CPU_ISSET(cpu, &allowed))
			continue;
		CPU_ZERO(&one);
		CPU_SET(cpu, &one);
		spinner->cpu = cpu;
		cr_assert_eq(pthread_create(&spinner->thread, NULL, spin, spinner), 0);
		spinner_count++;
		cr_assert_eq(pthread_setaffinity_np(spinner->thread, sizeof(one), &one), 0);
		cr_assert_eq(pthread_getcpuclockid(spinner->thread, &spinner->clock), 0);
		wait_until(spinner->id);
	}
}

static void stop_spinners(void)
{
	stopping = true;
	for_each_spinner (spinner) {
		pthread_join(spinner->thread, NULL);
		pmu_group_close(&spinner->group);
		pmu_sampler_close(&spinner->sampler);
	}
	free(spinners);
}

/* Draining meanwhile keeps a ring from filling, however long the slice takes. */
static bool slice_has_passed(void)
{
	bool passed = true;

	for_each_spinner (spinner) {
		passed &= cpu_time(spinner->clock) - spinner->slice_start >= SLICE;
		pmu_sampler_drain(&spinner->sampler);
	}
	return passed;
}

static void check_slice(size_t event_count, bool sampling)
{
	uint64_t seen[CPU_SETSIZE];

	for_each_spinner (spinner) {
		pmu_sampler_drain(&spinner->sampler);
		seen[spinner - spinners] = spinner->sampler.seen;
		spinner->slice_start = cpu_time(spinner->clock);
	}
	wait_until(slice_has_passed());
	for_each_spinner (spinner) {
		struct pmu_reading now;

		cr_assert_eq(pmu_group_read(&spinner->group, &now), 0);
		cr_assert_gt(now.running, spinner->latest.running);
		for (size_t i = 0; i < event_count; i++)
			cr_assert_gt(now.values[i], spinner->latest.values[i], "event %zu, CPU %d",
				     i, spinner->cpu);
		spinner->latest = now;
		if (sampling)
			cr_assert_gt(spinner->sampler.seen, seen[spinner - spinners], "CPU %d",
				     spinner->cpu);
	}
}

static void check_own(struct pmu_thread *own, size_t event_count, uint64_t latest[PMU_EVENTS_MAX])
{
	uint64_t start = cpu_time(CLOCK_THREAD_CPUTIME_ID);
	uint64_t first[PMU_EVENTS_MAX];
	uint64_t now[PMU_EVENTS_MAX];

	memcpy(first, latest, sizeof(first));
	do {
		pmu_thread_read(own, now);
		for (size_t i = 0; i < event_count; i++) {
			cr_assert_geq(now[i], latest[i]);
			latest[i] = now[i];
		}
	} while (cpu_time(CLOCK_THREAD_CPUTIME_ID) - start < MILLISECOND);
	for (size_t i = 0; i < event_count; i++)
		cr_assert_gt(latest[i], first[i]);
}

static void skip_if_unavailable(int error, const struct pmu_failure *failure)
{
	if (error == -ENODEV || error == -EACCES || error == -ENOSYS)
		cr_skip_test("%s", failure->text);
	cr_assert_eq(error, 0, "%s", failure->text);
}

static void check_counters(const char *list, bool whole_cpus)
{
	static struct pmu_event events[PMU_EVENTS_MAX];
	uint64_t latest[PMU_EVENTS_MAX] = {0};
	struct pmu_failure failure;
	const char *rest = list;
	size_t count = 0;
	size_t length;

	for (const char *name; (name = pmu_list_next(&rest, &length));)
		skip_if_unavailable(pmu_event_find(&events[count++], name, length, &failure),
				    &failure);
	start_spinners();
	for_each_spinner (spinner) {
		struct pmu_target target = {whole_cpus ? -1 : spinner->id, .cpu = spinner->cpu};

		skip_if_unavailable(
			pmu_group_open(&spinner->group, events, count, &target, true, &failure),
			&failure);
		spinner->sampler.event = &events[0];
		spinner->sampler.period = PERIOD;
		cr_assert_eq(pmu_sampler_add(&spinner->sampler, &target, &failure), 0, "%s",
			     failure.text);
		pmu_group_start(&spinner->group);
	}
	cr_assert_eq(pmu_select(list), count);

	struct pmu_thread *own = pmu_thread_open();

	cr_assert(own);
	for (int slice = 0; slice < SLICES; slice++) {
		bool sampling = slice >= 2;

		for_each_spinner (spinner)
			if (sampling)
				pmu_sampler_start(&spinner->sampler);
		check_slice(count, sampling);
		check_own(own, count, latest);
	}
	pmu_thread_close(own);
}

TestSuite(pmu_count, .fini = stop_spinners);

Test(pmu_count, software_events_of_threads)
{
	check_counters("cpu-clock,task-clock", false);
}

Test(pmu_count, software_events_of_whole_cpus)
{
	check_counters("cpu-clock,task-clock", true);
}

Test(pmu_count, hardware_events_of_threads)
{
	check_counters("cycles,instructions", false);
}

Test(pmu_count, hardware_events_of_whole_cpus)
{
	check_counters("cycles,instructions", true);
}
