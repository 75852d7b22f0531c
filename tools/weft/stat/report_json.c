/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Writes a report as one line of JSON. */
#include "weft/json.h"
#include "weft/stat/report.h"

static void write_optional(struct json *json, const char *key, bool known, uint64_t value)
{
	if (known)
		json_unsigned(json, key, value);
	else
		json_null(json, key);
}

static void write_row(struct json *json, const char *key, const struct report *report,
		      const struct row *row)
{
	json_open_object(json, key);
	if (row->cpu >= 0)
		json_signed(json, "cpu", row->cpu);
	if (row->thread) {
		json_signed(json, "process", row->thread->process);
		json_signed(json, "thread", row->thread->id);
		json_text(json, "name", row->thread->name);
	}
	json_open_array(json, "events");
	for (size_t index = 0; index < report->plan->group_count; index++) {
		const struct plan_group *group = &report->plan->groups[index];
		const struct tally *tally = &row->tallies[index];

		for (size_t i = 0; i < group->count; i++) {
			json_open_object(json, NULL);
			json_text(json, "name", group->events[i].name);
			json_unsigned(json, "group", index);
			write_optional(json, "count", tally_counted(tally), tally->now.values[i]);
			if (report->deltas)
				json_unsigned(json, "delta", tally_delta(tally, i));
			json_unsigned(json, "enabled_ns", tally->now.enabled);
			json_unsigned(json, "running_ns", tally->now.running);
			json_bool(json, "scaled", tally_scaled(tally));
			json_close_object(json);
		}
	}
	json_close_array(json);
	json_close_object(json);
}

static void write_sampling(struct json *json, const struct report *report)
{
	json_open_object(json, "sampling");
	json_text(json, "event", report->plan->sampled.name);
	json_unsigned(json, "period", report->plan->period);
	json_open_array(json, "rows");
	for (size_t i = 0; i < report->sampling_count; i++) {
		const struct sampling_row *row = &report->sampling[i];

		json_open_object(json, NULL);
		json_signed(json, "cpu", row->cpu);
		json_unsigned(json, "seen", row->sampler->seen);
		json_unsigned(json, "expected", row->expected);
		json_unsigned(json, "lost", row->sampler->lost);
		json_unsigned(json, "throttled", row->sampler->throttled);
		write_optional(json, "skid", !row->sampler->countless, row->sampler->skid);
		json_real(json, "per_second", row->rate, 1);
		json_text(json, "map", row->map);
		json_close_object(json);
	}
	json_close_array(json);
	json_close_object(json);
}

void report_write_json(const struct report *report, FILE *file)
{
	struct json json = {.file = file};

	json_open_object(&json, NULL);
	json_unsigned(&json, "elapsed_ns", report->elapsed);
	json_bool(&json, "final", report->last);
	json_open_array(&json, "rows");
	for (size_t i = 0; i + 1 < report->row_count; i++)
		write_row(&json, NULL, report, &report->rows[i]);
	json_close_array(&json);
	write_row(&json, "total", report, &report->rows[report->row_count - 1]);
	if (report->sampling_count)
		write_sampling(&json, report);
	json_close_object(&json);
}
