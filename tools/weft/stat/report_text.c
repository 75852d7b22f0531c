/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Writes a report as tables: one for each group, and one for the samples. */
#include <inttypes.h>
#include <string.h>

#include "base/clock.h"
#include "weft/output.h"
#include "weft/stat/report.h"

#define VALUE_WIDTH 15

static int column_width(const struct pmu_event *event)
{
	return (int)max_size(strlen(event->name), VALUE_WIDTH);
}

static void write_amount(FILE *file, int width, uint64_t amount, bool time)
{
	if (time)
		print(file, " %*.3f ms", width - 3, (double)amount / MILLISECOND);
	else
		print(file, " %*" PRIu64, width, amount);
}

static void write_heading(const struct report *report, const struct plan_group *group, FILE *file)
{
	print(file, "\n%s", colour(file, COLOUR_BOLD));
	if (report->plan->per_thread)
		print(file, "%8s %8s %-16s", "process", "thread", "name");
	print(file, "%5s", "CPU");
	for (size_t i = 0; i < group->count; i++) {
		print(file, " %*s", column_width(&group->events[i]), group->events[i].name);
		if (report->deltas)
			print(file, " %*s", VALUE_WIDTH, "delta");
	}
	print(file, " %*s %*s%s\n", VALUE_WIDTH, "enabled", VALUE_WIDTH, "running",
	      colour(file, COLOUR_RESET));
}

static void write_label(const struct report *report, const struct row *row, FILE *file)
{
	if (row->thread) {
		print(file, "%8d %8d ", row->thread->process, row->thread->id);
		text_print(file, row->thread->name, 16);
	} else if (report->plan->per_thread) {
		print(file, "%18s%-16s", "", row->cpu < 0 ? "" : "(other)");
	}
	if (row->cpu < 0)
		print(file, "total");
	else
		print(file, "%5d", row->cpu);
}

static void write_tally(const struct report *report, const struct plan_group *group,
			const struct tally *tally, FILE *file)
{
	for (size_t i = 0; i < group->count; i++) {
		const struct pmu_event *event = &group->events[i];
		bool time = pmu_event_is_clock(event);

		if (tally_counted(tally))
			write_amount(file, column_width(event), tally->now.values[i], time);
		else
			print(file, " %*s", column_width(event), "not counted");
		if (report->deltas)
			write_amount(file, VALUE_WIDTH, tally_delta(tally, i), time);
	}
	write_amount(file, VALUE_WIDTH, tally->now.enabled, true);
	write_amount(file, VALUE_WIDTH, tally->now.running, true);
	print(file, "%s\n", tally_scaled(tally) ? "  scaled" : "");
}

static void write_sampling(const struct report *report, FILE *file)
{
	const struct plan *plan = report->plan;

	print(file, "\nSamples of %s, one in every %" PRIu64 "%s:\n", plan->sampled.name,
	      plan->period, pmu_event_is_clock(&plan->sampled) ? " ns" : "");
	print(file, "%s%5s %9s %9s %7s %9s %10s %10s  %s%s\n", colour(file, COLOUR_BOLD), "CPU",
	      "seen", "expected", "lost", "throttled", "skid", "per second", "when",
	      colour(file, COLOUR_RESET));
	for (size_t i = 0; i < report->sampling_count; i++) {
		const struct sampling_row *row = &report->sampling[i];
		const struct pmu_sampler *sampler = row->sampler;

		print(file, "%5d %9" PRIu64 " %9" PRIu64 " %7" PRIu64 " %9" PRIu64, row->cpu,
		      sampler->seen, row->expected, sampler->lost, sampler->throttled);
		if (sampler->countless)
			print(file, " %10s", "unknown");
		else
			write_amount(file, 10, sampler->skid, false);
		print(file, " %10.1f  %s\n", row->rate, row->map);
	}
}

void report_write_text(const struct report *report, FILE *file)
{
	print(file, "%s %.3f s:\n", report->last ? "In all, after" : "After",
	      (double)report->elapsed / SECOND);
	for (size_t i = 0; i < report->plan->group_count; i++) {
		const struct plan_group *group = &report->plan->groups[i];

		write_heading(report, group, file);
		for (size_t row = 0; row < report->row_count; row++) {
			write_label(report, &report->rows[row], file);
			write_tally(report, group, &report->rows[row].tallies[i], file);
		}
	}
	if (report->sampling_count)
		write_sampling(report, file);
	if (!report->last)
		print(file, "\n");
}
