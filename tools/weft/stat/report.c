/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Adds a survey's meters up into rows. */
#include "weft/stat/report.h"

#include <stdlib.h>

#include "base/clock.h"
#include "weft/output.h"

static uint64_t plus(uint64_t a, uint64_t b)
{
	return a + b;
}

static uint64_t minus(uint64_t a, uint64_t b)
{
	return a > b ? a - b : 0;
}

static void combine(const struct plan *plan, struct tally *into, const struct tally *from,
		    uint64_t (*operation)(uint64_t, uint64_t))
{
	for (size_t group = 0; group < plan->group_count; group++, into++, from++) {
		into->now.enabled = operation(into->now.enabled, from->now.enabled);
		into->now.running = operation(into->now.running, from->now.running);
		for (size_t i = 0; i < plan->groups[group].count; i++) {
			into->now.values[i] = operation(into->now.values[i], from->now.values[i]);
			into->reported[i] = operation(into->reported[i], from->reported[i]);
		}
	}
}

static void combine_meters(struct tally *into, const struct meters *meters, size_t cpu,
			   uint64_t (*operation)(uint64_t, uint64_t))
{
	for (size_t i = 0; i < meters->count; i++)
		combine(meters->items[i].plan, into, meter_tallies(&meters->items[i], cpu),
			operation);
}

static struct tally *add_row(struct report *report, int cpu, const struct thread *thread)
{
	struct tally *tallies = allocate(report->plan->group_count, sizeof(*tallies));

	report->rows[report->row_count++] = (struct row){cpu, thread, tallies};
	return tallies;
}

static void drop_if_absent(struct report *report)
{
	struct row *row = &report->rows[report->row_count - 1];

	for (size_t i = 0; i < report->plan->group_count; i++)
		if (row->tallies[i].now.enabled)
			return;
	free(row->tallies);
	report->row_count--;
}

static void add_rows(struct report *report, const struct survey *survey)
{
	const struct cpus *cpus = &survey->cpus;
	const struct meters *single = &survey->single;

	report->rows = allocate((single->count + 1) * cpus->count + 1, sizeof(*report->rows));
	for (size_t i = 0; i < single->count; i++) {
		for (size_t cpu = 0; cpu < cpus->count; cpu++) {
			combine(report->plan,
				add_row(report, cpus->numbers[cpu], &single->items[i].thread),
				meter_tallies(&single->items[i], cpu), plus);
			drop_if_absent(report);
		}
	}
	for (size_t cpu = 0; cpu < cpus->count; cpu++) {
		struct tally *rest = add_row(report, cpus->numbers[cpu], NULL);

		combine_meters(rest, &survey->whole, cpu, plus);
		combine_meters(rest, single, cpu, minus);
		if (report->plan->per_thread)
			drop_if_absent(report);
	}

	struct tally *total = add_row(report, -1, NULL);

	for (size_t i = 0; i + 1 < report->row_count; i++)
		combine(report->plan, total, report->rows[i].tallies, plus);
}

static void add_sampling(struct report *report, const struct survey *survey)
{
	report->sampling_count = survey->samplers ? survey->cpus.count : 0;
	report->sampling = allocate(report->sampling_count, sizeof(*report->sampling));
	for (size_t i = 0; i < report->sampling_count; i++) {
		struct sampling_row *row = &report->sampling[i];
		uint64_t running;

		row->cpu = survey->cpus.numbers[i];
		row->sampler = &survey->samplers[i];
		row->expected = pmu_sampler_expected(row->sampler, &running);
		row->rate = running ? (double)row->sampler->seen * SECOND / (double)running : 0;
		pmu_timeline_draw(&row->sampler->timeline, survey->read_at, REPORT_SLICES,
				  row->map);
	}
}

void report_open(struct report *report, const struct survey *survey)
{
	report->plan = survey->plan;
	report->elapsed = survey->read_at - survey->started;
	add_rows(report, survey);
	add_sampling(report, survey);
}

void report_close(struct report *report)
{
	for (size_t i = 0; i < report->row_count; i++)
		free(report->rows[i].tallies);
	free(report->rows);
	free(report->sampling);
}
