/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Tests of the names of events, the allow-list, and the arithmetic of counters. */
#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "base/settings.h"
#include "trace/pmu_group.h"
#include "unit.h"
#include "weft/stat/cpus.h"
#include "weft/stat/pmu_timeline.h"

static struct pmu_event event;
static struct pmu_failure failure;

static int parse(const char *name)
{
	return pmu_event_parse(&event, name, strlen(name), &failure);
}

Test(pmu_name, reads_aliases_raw_codes_and_modifiers)
{
	cr_assert(!parse("CS") && event.encoding.config[0] == PERF_COUNT_SW_CONTEXT_SWITCHES);
	cr_assert(event.encoding.user && event.encoding.kernel && !event.encoding.levels_chosen);
	cr_assert(!parse("cycles:u") && event.encoding.user && !event.encoding.kernel);
	cr_assert(!parse("r01c2:k") && !event.encoding.user && event.encoding.kernel);
	cr_assert(event.encoding.type == PERF_TYPE_RAW && event.encoding.config[0] == 0x1c2);
	cr_assert_eq(parse("cyclse"), -EINVAL);
	cr_assert(strstr(failure.text, "'cyclse'") && strstr(failure.text, "--list"));
}

Test(pmu_name, the_allow_list_compares_events_and_always_has_cycles)
{
	settings.pmu_allow = " Faults:k, task-clock";
	cr_assert(!parse("page-faults") && !parse("faults:u") && !parse("task-clock:uk"));
	cr_assert(!parse("cycles") && !parse("cpu-cycles:u"));
	cr_assert_eq(parse("instructions"), -EPERM);
	cr_assert_eq(parse("minor-faults"), -EPERM);
	cr_assert_eq(parse("cpu-clock"), -EPERM, "it has the number of cycles, in another type");
	cr_assert_eq(parse("r0"), -EPERM);
	cr_assert_eq(parse("task"), -EPERM);
}

#if defined(HAVE_PERFMON_PFMLIB_PERF_EVENT_H) && defined(__x86_64__)
Test(pmu_name, libpfm_encodes_a_cpus_own_events)
{
	setenv("LIBPFM_FORCE_PMU", "skl", 1);
	cr_assert_eq(parse("skl::BR_MISP_RETIRED:CONDITIONAL:u"), 0, "%s", failure.text);
	cr_assert_eq(event.encoding.config[0] & 0xffff, 0x01c5);
	cr_assert(event.encoding.levels_chosen && !event.encoding.kernel);
	settings.pmu_allow = "br_misp_retired:conditional";
	cr_assert_eq(parse("skl::BR_MISP_RETIRED:CONDITIONAL:c=2:k"), 0, "%s", failure.text);
	cr_assert_eq(parse("BR_MISP_RETIRED:NEAR_TAKEN"), -EPERM);
}
#endif

Test(pmu_group, scales_only_for_a_real_shortfall)
{
	cr_assert_eq(pmu_scale(1000, SECOND, SECOND / 4), 4000);
	cr_assert_eq(pmu_scale(UINT64_C(1) << 60, 2 * SECOND, SECOND), UINT64_C(1) << 61);
	cr_assert_eq(pmu_scale(SECOND, SECOND, SECOND - MICROSECOND), SECOND);
	cr_assert_eq(pmu_scale(1000, SECOND, 2 * SECOND), 1000);
	cr_assert_eq(pmu_scale(0, SECOND, 0), 0);
}

Test(pmu_timeline, keeps_a_gap_at_any_length_of_run)
{
	for (uint64_t slice = MILLISECOND; slice < 100000 * SECOND; slice *= 37) {
		struct pmu_timeline timeline = {.start = 5 * SECOND};
		const char expected[] = "##..#.###.";
		char map[sizeof(expected)];

		for (size_t i = 0; expected[i]; i++)
			if (expected[i] == '#')
				pmu_timeline_mark(&timeline,
						  timeline.start + i * slice + slice / 2);
		pmu_timeline_draw(&timeline, timeline.start + 10 * slice, 10, map);
		cr_assert_str_eq(map, expected);
	}
}

Test(cpus, may_be_many_and_have_gaps)
{
	static const char *const bad[] = {"",	  "\n",	 "0-",	"3-1",
					  "0,,1", "1,0", "0 1", "0-99999999999"};
	struct cpus cpus;

	cr_assert(cpus_parse(&cpus, "1-2,5,4000-8191\n"));
	cr_assert_eq(cpus.count, 3 + 4192);
	cr_assert_arr_eq(cpus.numbers, ((int[]){1, 2, 5, 4000}), 4 * sizeof(int));
	free(cpus.numbers);
	for (size_t i = 0; i < ARRAY_SIZE(bad); i++)
		cr_assert_not(cpus_parse(&cpus, bad[i]), "%s", bad[i]);
}
