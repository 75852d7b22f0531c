/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* What the tests of weft stat count. It goes by the CPU time it has received, not by the clock. */
#include <pthread.h>
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/compiler.h"

#define MIGRATIONS 8
#define STAY (60 * MILLISECOND)

static cpu_set_t allowed;
static const char *lease;

static uint64_t cpu_time(void)
{
	struct timespec time;

	clock_gettime(CLOCK_THREAD_CPUTIME_ID, &time);
	return (uint64_t)time.tv_sec * SECOND + (uint64_t)time.tv_nsec;
}

/* Nearly all of it in user space. */
static void spin(uint64_t duration)
{
	for (uint64_t start = cpu_time(); cpu_time() - start < duration;)
		for (volatile int i = 0; i < 100000; i++)
			continue;
}

/* Goes round the allowed CPUs. Returns the one that it has moved to. */
static int move_after(int cpu)
{
	cpu_set_t one;

	do
		cpu = (cpu + 1) % CPU_SETSIZE;
	while (!CPU_ISSET(cpu, &allowed));
	CPU_ZERO(&one);
	CPU_SET(cpu, &one);
	if (sched_setaffinity(0, sizeof(one), &one))
		exit(1);
	return cpu;
}

static uint64_t used_time(void)
{
	struct rusage usage;

	cpu_time(); /* brings the scheduler's account up to date */
	getrusage(RUSAGE_SELF, &usage);
	return (uint64_t)(usage.ru_utime.tv_sec + usage.ru_stime.tv_sec) * SECOND +
	       (uint64_t)(usage.ru_utime.tv_usec + usage.ru_stime.tv_usec) * MICROSECOND;
}

/* Prints its CPU time when it began and when it ended, and the CPUs that it visited. */
static void migrate(void)
{
	printf("{\"before\":%llu,\"cpus\":[", (unsigned long long)used_time());
	for (int i = 0, cpu = -1; i < MIGRATIONS; i++) {
		cpu = move_after(cpu);
		spin(STAY);
		printf("%s%d", i ? "," : "", cpu);
	}
	printf("],\"after\":%llu}\n", (unsigned long long)used_time());
}

static void *work(void *name)
{
	prctl(PR_SET_NAME, name);
	printf("%d\n", gettid());
	fflush(stdout);
	while (!access(lease, F_OK)) {
		spin(MILLISECOND);
		usleep(10000);
	}
	return NULL;
}

/* Two threads print their ids, and work on the first CPU for as long as the file exists. */
static void run_threads(void)
{
	static char names[][16] = {"plain", "a) \"\033[2J"};
	pthread_t threads[ARRAY_SIZE(names)];

	move_after(-1);
	for (size_t i = 0; i < ARRAY_SIZE(names); i++)
		if (pthread_create(&threads[i], NULL, work, names[i]))
			exit(1);
	for (size_t i = 0; i < ARRAY_SIZE(names); i++)
		pthread_join(threads[i], NULL);
}

static void *spin_briefly(void *unused)
{
	spin(MILLISECOND);
	return NULL;
}

/* A hundred threads, one after the other, that each live for a millisecond of CPU time. */
static void run_brief_threads(void)
{
	pthread_t thread;

	for (int i = 0; i < 100; i++)
		if (pthread_create(&thread, NULL, spin_briefly, NULL) || pthread_join(thread, NULL))
			exit(1);
}

int main(int argc, char **argv)
{
	sched_getaffinity(0, sizeof(allowed), &allowed);
	if (argc == 2 && !strcmp(argv[1], "migrate")) {
		migrate();
	} else if (argc == 2 && !strcmp(argv[1], "brief")) {
		run_brief_threads();
	} else if (argc == 3 && !strcmp(argv[1], "threads")) {
		lease = argv[2];
		run_threads();
	} else {
		fprintf(stderr, "usage: %s migrate | brief | threads FILE\n", argv[0]);
		return 2;
	}
	return 0;
}
