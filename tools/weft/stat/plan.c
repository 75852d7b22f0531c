/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Turns the events on the command line into groups. */
#include "weft/stat/plan.h"

#include <errno.h>
#include <string.h>

#include "weft/output.h"

/* The kernel would silently lengthen a clock's period to this many nanoseconds. */
#define CLOCK_PERIOD_LEAST 10000

static int parse_event(struct pmu_event *event, const char *name, size_t length)
{
	struct pmu_failure failure;

	return pmu_event_parse(event, name, length, &failure) ? fail("%s", failure.text) : 0;
}

static int parse_group(struct plan_group *group, const char *list)
{
	const char *rest = list;
	size_t length;

	for (const char *name; (name = pmu_list_next(&rest, &length));) {
		if (group->count == PMU_GROUP_MAX)
			return fail_usage("a group holds at most %d events: give --event again",
					  PMU_GROUP_MAX);
		if (parse_event(&group->events[group->count++], name, length))
			return STATUS_FAILURE;
	}
	return group->count ? 0 : fail_usage("--event needs an event, not '%s'", list);
}

static int parse_sampled(struct plan *plan, const char *text)
{
	const char *rest = text;
	size_t length;
	size_t more;
	const char *name = pmu_list_next(&rest, &length);

	if (!name || pmu_list_next(&rest, &more))
		return fail_usage("--sample needs one event, not '%s'", text);
	if (parse_event(&plan->sampled, name, length))
		return STATUS_FAILURE;
	if (pmu_event_is_clock(&plan->sampled) && plan->period < CLOCK_PERIOD_LEAST)
		return fail_usage("a clock's --period is in nanoseconds, and at least %d",
				  CLOCK_PERIOD_LEAST);
	return 0;
}

/* Takes those of the events that can be counted. The failure is the first one's. */
static bool take_usable(struct plan_group *group, const char *list, struct pmu_failure *failure,
			int *error)
{
	struct pmu_failure later;
	size_t length;

	*error = 0;
	for (const char *name; (name = pmu_list_next(&list, &length));) {
		int result = pmu_event_find(&group->events[group->count], name, length,
					    *error ? &later : failure);

		group->count += !result;
		*error = *error ? *error : result;
	}
	return group->count;
}

static int choose_default(struct plan_group *group)
{
	struct pmu_failure failure;
	int error;

	if (take_usable(group, "cycles,instructions", &failure, &error)) {
		if (error)
			notice("%s", failure.text);
		return 0;
	}
	if (error != -ENODEV)
		return fail("%s", failure.text);
	notice("this machine has no hardware counters; using the software clocks");
	return take_usable(group, "task-clock,cpu-clock", &failure, &error)
		       ? 0
		       : fail("%s", failure.text);
}

static int probe(struct pmu_event *event, bool *narrowed)
{
	struct pmu_failure failure;

	if (pmu_event_probe(event, &failure))
		return fail("%s", failure.text);
	*narrowed |= event->narrowed;
	return 0;
}

int plan_events(struct plan *plan, const struct option_list *lists, const char *sampled)
{
	int status = sampled ? parse_sampled(plan, sampled) : 0;
	bool narrowed = false;

	/* Every name is checked against the allow-list before the kernel is asked for any. */
	for (size_t i = 0; i < lists->count && !status; i++)
		status = parse_group(&plan->groups[i], lists->items[i]);
	if (!status && !lists->count)
		status = choose_default(&plan->groups[0]);
	if (!status && sampled)
		status = probe(&plan->sampled, &narrowed);
	plan->group_count = max_size(lists->count, 1);
	for (struct plan_group *group = plan->groups; group < plan->groups + plan->group_count;
	     group++) {
		group->software = true;
		for (size_t i = 0; i < group->count && !status; i++) {
			status = probe(&group->events[i], &narrowed);
			group->software &= pmu_event_is_software(&group->events[i]);
		}
	}
	if (!status && narrowed && !plan->all_cpus)
		notice("events marked :u count in user space only; counting in the kernel needs "
		       "kernel.perf_event_paranoid=1");
	return status;
}
