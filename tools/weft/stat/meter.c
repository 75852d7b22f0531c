/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Opens and reads a thread's groups, and scales those that really had to share their counters. */
#include "weft/stat/meter.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "weft/output.h"

static size_t group_total(const struct meter *meter)
{
	return meter->cpus->count * meter->plan->group_count;
}

static int open_cpu(struct meter *meter, size_t cpu, const struct pmu_target *target,
		    struct pmu_failure *failure)
{
	const struct plan *plan = meter->plan;

	for (size_t i = 0; i < plan->group_count; i++) {
		int error = pmu_group_open(&meter->groups[cpu * plan->group_count + i],
					   plan->groups[i].events, plan->groups[i].count, target,
					   plan->pinned, failure);

		/* The plan's events exist, so this core is of a kind that lacks one. */
		if (error && error != -ENODEV)
			return error;
	}
	return pmu_group_open_presence(&meter->presences[cpu], target, failure);
}

static void close_groups(struct meter *meter)
{
	if (!meter->presences)
		return;
	for (size_t i = 0; i < meter->cpus->count; i++)
		pmu_group_close(&meter->presences[i]);
	for (size_t i = 0; i < group_total(meter); i++)
		pmu_group_close(&meter->groups[i]);
	free(meter->presences);
	free(meter->groups);
	meter->presences = NULL;
}

int meter_open(struct meter *meter, struct pmu_target target, struct pmu_failure *failure)
{
	int error = 0;

	meter->presences = allocate(meter->cpus->count, sizeof(*meter->presences));
	meter->groups = allocate(group_total(meter), sizeof(*meter->groups));
	meter->tallies = allocate(group_total(meter), sizeof(*meter->tallies));
	for (size_t i = 0; i < meter->cpus->count && !error; i++) {
		target.cpu = meter->cpus->numbers[i];
		error = open_cpu(meter, i, &target, failure);
	}
	if (error)
		meter_close(meter);
	return error;
}

/*
 * A presence starts after its groups, and is read and stopped before them, so that the time
 * between two of these calls never looks like time without a counter.
 */
void meter_start(struct meter *meter)
{
	for (size_t i = 0; i < group_total(meter); i++)
		pmu_group_start(&meter->groups[i]);
	for (size_t i = 0; i < meter->cpus->count; i++)
		pmu_group_start(&meter->presences[i]);
}

static void read_group(const struct pmu_group *group, const struct plan_group *wanted,
		       uint64_t presence, struct pmu_reading *now)
{
	struct pmu_reading raw;

	if (!group->count || pmu_group_read(group, &raw)) {
		now->enabled = max_size(now->enabled, presence);
		return;
	}
	now->running = max_size(now->running, raw.running);
	now->enabled =
		max_size(now->enabled, max_size(wanted->software ? 0 : presence, raw.running));
	for (size_t i = 0; i < wanted->count; i++)
		now->values[i] = max_size(now->values[i],
					  pmu_scale(raw.values[i], now->enabled, raw.running));
}

void meter_read(struct meter *meter)
{
	size_t count = meter->plan->group_count;

	for (size_t cpu = 0; meter->presences && cpu < meter->cpus->count; cpu++) {
		struct pmu_reading presence = {0};

		pmu_group_read(&meter->presences[cpu], &presence);
		for (size_t i = 0; i < count; i++)
			read_group(&meter->groups[cpu * count + i], &meter->plan->groups[i],
				   presence.running, &meter->tallies[cpu * count + i].now);
	}
}

void meter_stop(struct meter *meter)
{
	if (!meter->presences)
		return;
	for (size_t i = 0; i < meter->cpus->count; i++)
		pmu_group_stop(&meter->presences[i]);
	for (size_t i = 0; i < group_total(meter); i++)
		pmu_group_stop(&meter->groups[i]);
	meter_read(meter);
	close_groups(meter);
}

void meter_mark_reported(struct meter *meter)
{
	for (struct tally *at = meter->tallies; at < meter->tallies + group_total(meter); at++)
		memcpy(at->reported, at->now.values, sizeof(at->reported));
}

void meter_close(struct meter *meter)
{
	close_groups(meter);
	free(meter->tallies);
	meter->tallies = NULL;
}
