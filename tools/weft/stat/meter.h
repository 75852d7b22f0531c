/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* A plan's groups for one thread, or for everything, on each CPU. */
#pragma once

#include "trace/pmu_group.h"
#include "weft/stat/cpus.h"
#include "weft/stat/plan.h"
#include "weft/stat/threads.h"

/* One group on one CPU, or a sum of them. The values are scaled, and never fall. */
struct tally {
	struct pmu_reading now;
	uint64_t reported[PMU_GROUP_MAX]; /* the values at the previous report */
};

struct meter {
	const struct plan *plan;
	const struct cpus *cpus;
	struct thread thread;
	struct pmu_group *presences; /* for each CPU; NULL once stopped */
	struct pmu_group *groups;    /* for each CPU, each of the plan's */
	struct tally *tallies;	     /* likewise */
};

/*
 * The meter has its plan, CPUs and thread; the target's CPU is ignored. Returns 0, or what
 * pmu_group_open() does, with nothing left to close.
 */
int meter_open(struct meter *meter, struct pmu_target target, struct pmu_failure *failure);
void meter_start(struct meter *meter);
void meter_read(struct meter *meter);
/* Reads for the last time and gives the descriptors back. The tallies stay. */
void meter_stop(struct meter *meter);
void meter_mark_reported(struct meter *meter);
void meter_close(struct meter *meter);

/* Those of each group, for the CPU at that position. */
static inline const struct tally *meter_tallies(const struct meter *meter, size_t cpu)
{
	return &meter->tallies[cpu * meter->plan->group_count];
}
