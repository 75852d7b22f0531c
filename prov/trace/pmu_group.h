/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Events that count at the same times and are read at once. */
#pragma once

#include "trace/pmu_event.h"

struct pmu_group {
	size_t count;
	int fds[PMU_GROUP_MAX]; /* the leader is first */
};

struct pmu_reading {
	uint64_t enabled; /* nanoseconds in which the group should have counted */
	uint64_t running; /* and in which it did */
	uint64_t values[PMU_GROUP_MAX];
};

/*
 * Opens the group stopped. A pinned one never shares its counters with others. Returns 0, or what
 * pmu_event_open() does, with the group left empty.
 */
int pmu_group_open(struct pmu_group *group, const struct pmu_event *events, size_t count,
		   const struct pmu_target *target, bool pinned, struct pmu_failure *failure);
/*
 * For a thread, the kernel calls a group that is bound to one CPU enabled even while the thread
 * runs on another. A presence is a group that counts nothing and always runs: its running time is
 * the time that the target spent on the CPU, which is the true enabled time of its other groups.
 */
int pmu_group_open_presence(struct pmu_group *group, const struct pmu_target *target,
			    struct pmu_failure *failure);
void pmu_group_start(const struct pmu_group *group);
void pmu_group_stop(const struct pmu_group *group);
/* Returns 0, -EBUSY if a pinned group lost its counters, or another negative errno. */
int pmu_group_read(const struct pmu_group *group, struct pmu_reading *reading);
/* Does nothing with an empty one. */
void pmu_group_close(struct pmu_group *group);

bool pmu_multiplexed(uint64_t enabled, uint64_t running);
/* Estimates the count for all of the enabled time, if the group had to share its counters. */
uint64_t pmu_scale(uint64_t value, uint64_t enabled, uint64_t running);
