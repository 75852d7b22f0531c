/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Performance events: their names, the allow-list, and opening one with a reason when that fails.
 */
#pragma once

#include <linux/perf_event.h>
#include <sys/types.h>

#include "trace/pmu_native.h"

#define PMU_GROUP_MAX 16

struct pmu_event {
	char name[PMU_NAME_MAX];
	struct pmu_encoding encoding;
	bool narrowed; /* to user space, for want of permission; ":u" was added to the name */
};

/* Whose events to count. */
struct pmu_target {
	pid_t thread;  /* 0 for the caller, -1 for everything on the CPU */
	int cpu;       /* -1 for wherever the thread runs */
	bool threads;  /* also the threads that it starts from now on */
	bool children; /* and the processes */
	bool at_exec;  /* counting starts at the thread's next exec */
};

/* A sentence for the user: the cause and its remedy. */
struct pmu_failure {
	char text[512];
};

/* The names that need no libpfm, by position; then NULL. */
const char *pmu_generic_name(size_t index);

/*
 * Reads one name with its modifiers. Returns 0, -EPERM if settings.pmu_allow forbids the event,
 * or -EINVAL if there is no such name. It asks the kernel for no counter.
 */
int pmu_event_parse(struct pmu_event *event, const char *text, size_t length,
		    struct pmu_failure *failure);
/*
 * Tries the event on the caller, and narrows it if the name left that open and nothing more is
 * permitted. Returns 0 or what pmu_event_open() does.
 */
int pmu_event_probe(struct pmu_event *event, struct pmu_failure *failure);
/* Both of the above. */
int pmu_event_find(struct pmu_event *event, const char *text, size_t length,
		   struct pmu_failure *failure);
/* The next item of a list such as "a, b", or NULL. Moves *list past it. */
const char *pmu_list_next(const char **list, size_t *length);

/*
 * Completes "attributes" and opens the event: disabled, or as a member if there is a leader.
 * Returns a descriptor, or -ENODEV if the CPU lacks the event, -EACCES without permission,
 * -ESRCH if the thread has ended, or another negative errno.
 */
int pmu_event_open(const struct pmu_event *event, const struct pmu_target *target, int leader,
		   struct perf_event_attr *attributes, struct pmu_failure *failure);

/* Writes the sentence and returns the error. */
PRINTF_LIKE(3, 4) int pmu_fail(struct pmu_failure *failure, int error, const char *format, ...);

/* Such an event needs none of the CPU's counters, so it never has to share one. */
static inline bool pmu_event_is_software(const struct pmu_event *event)
{
	return event->encoding.type == PERF_TYPE_SOFTWARE ||
	       event->encoding.type == PERF_TYPE_TRACEPOINT;
}

/* It counts nanoseconds. */
static inline bool pmu_event_is_clock(const struct pmu_event *event)
{
	return event->encoding.type == PERF_TYPE_SOFTWARE &&
	       (event->encoding.config[0] == PERF_COUNT_SW_CPU_CLOCK ||
		event->encoding.config[0] == PERF_COUNT_SW_TASK_CLOCK);
}
