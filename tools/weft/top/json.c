/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Writes a sample for programs. */
#include "weft/json.h"
#include "trace/schema.h"

#include "weft/top/views.h"

static void write_counts(struct json *json, const struct sample_row *row)
{
	size_t count =
		row->peer ? sizeof(struct peer_statistics) / sizeof(uint64_t) : STATISTIC_COUNT;

	json_text(json, "name", row->name);
	for (size_t i = 0; i < count; i++)
		json_unsigned(json, statistic_names[i], row->values[i]);
	json_open_object(json, "per_second");
	for (size_t i = 0; i < count; i++)
		if (!statistic_is_level[i])
			json_real(json, statistic_names[i], row->rates[i], 1);
	json_close_object(json);
}

static void write_rank(struct json *json, const char *key, const struct sample_process *process)
{
	if (process && process->rank >= 0)
		json_signed(json, key, process->rank);
	else
		json_null(json, key);
}

static void write_pending(struct json *json, const struct sample_row *row)
{
	json_open_array(json, "pending");
	for (size_t i = 0; i < row->pending_count; i++) {
		const struct sample_pending *pending = &row->pending[i];
		struct tag tag = sample_tag(row, &pending->entry);

		json_open_object(json, NULL);
		json_text(json, "kind", sample_pending_words(&pending->entry).kind);
		json_text(json, "peer", pending->entry.source ? pending->peer : NULL);
		write_rank(json, "peer_rank", pending->remote);
		tag_write_json(json, &tag);
		json_unsigned(json, "bytes", pending->entry.size);
		json_close_object(json);
	}
	json_close_array(json);
}

static void write_endpoint(struct json *json, const struct sample_row *row,
			   const struct sample_row *end)
{
	json_open_object(json, NULL);
	json_signed(json, "pid", row->process->pid);
	write_rank(json, "rank", row->process);
	json_text(json, "command", row->process->command);
	write_counts(json, row);
	write_pending(json, row);
	json_open_array(json, "peers");
	for (row++; row < end && row->peer; row++) {
		json_open_object(json, NULL);
		json_text(json, "link", trace_link_name(row->link));
		write_rank(json, "rank", row->remote);
		write_counts(json, row);
		json_close_object(json);
	}
	json_close_array(json);
	json_close_object(json);
}

void top_print_json(const struct sample *sample, pid_t only)
{
	struct json json = {.file = stdout};

	json_open_object(&json, NULL);
	json_open_array(&json, "endpoints");
	for (size_t i = 0; i < sample->count; i++)
		if (!sample->rows[i].peer && (!only || sample->rows[i].process->pid == only))
			write_endpoint(&json, &sample->rows[i], sample->rows + sample->count);
	json_close_array(&json);
	json_close_object(&json);
}
