/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* What weft stat was asked to count. */
#pragma once

#include "trace/pmu_event.h"
#include "weft/command.h"

struct plan_group {
	struct pmu_event events[PMU_GROUP_MAX];
	size_t count;
	bool software; /* so it never shares counters, and is never scaled */
};

struct plan {
	struct plan_group groups[OPTION_LIST_MAX];
	size_t group_count;
	struct pmu_event sampled;
	uint64_t period; /* 0 if nothing is sampled */

	pid_t process; /* or 0 */
	pid_t thread;  /* or 0 for all of the process's */
	bool launched; /* the process waits to be released, and is counted from its exec */
	bool all_cpus;
	bool children;
	bool per_thread;
	bool pinned;
};

/*
 * Fills in a group for each list, or the default one, and the sampled event if it is not NULL.
 * Returns an exit status, after a message unless it is 0.
 */
int plan_events(struct plan *plan, const struct option_list *lists, const char *sampled);
