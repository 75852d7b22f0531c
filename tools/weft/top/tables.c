/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Shows a sample to people. A process's endpoints are added up, and so are a peer's. */
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "trace/schema.h"
#include "weft/output.h"
#include "weft/table.h"
#include "weft/top/views.h"
#include "weft/units.h"

/* The second table's title, headings and last line, and the space before it. */
#define LINES_AROUND_PENDING 4

static const char *name_of(const struct sample_row *row)
{
	if (row->peer)
		return row->remote ? row->remote->label : row->name;
	return row->process->rank >= 0 ? row->process->label : row->name;
}

/* Such as "via verbs, rails 0+2, 1 lost". A lone rail 0 goes without saying. */
static void add_paths(struct table *table, const struct sample_row *row)
{
	uint8_t rails = (uint8_t)row->values[STATISTIC_rails];
	uint64_t lost = row->values[STATISTIC_rails_lost];
	const char *before = rails & (rails - 1) ? ", rails " : ", rail ";
	char list[sizeof(", rails 0+1+2+3+4+5+6+7")] = "";
	char *end = list;

	for (int rail = 0; (rails > 1 || lost) && rails >> rail; rail++) {
		if (rails >> rail & 1) {
			end = stpcpy(end, before);
			*end++ = (char)('0' + rail);
			before = "+";
		}
	}
	table_add(table, "  via %s%s%s%.0" PRIu64 "%s", trace_link_name(row->link), list,
		  lost ? ", " : "", lost, lost ? " lost" : "");
}

static void add_row(struct table *table, const struct sample_row *row)
{
	const double *rates = row->rates;

	table_add(table, "%.0d", row->peer ? 0 : row->process->pid);
	if (row->peer)
		add_paths(table, row);
	else
		table_add(table, "%s", row->process->command);
	table_add(table, "%s", name_of(row));
	table_add(table, "%s", count_text(rates[STATISTIC_messages_sent]).text);
	table_add(table, "%s", count_text(rates[STATISTIC_messages_received]).text);
	table_add(table, "%s",
		  count_text(rates[STATISTIC_writes] + rates[STATISTIC_reads] +
			     rates[STATISTIC_atomics])
			  .text);
	table_add(table, "%s",
		  size_text(rates[STATISTIC_bytes_sent] + rates[STATISTIC_bytes_written]).text);
	table_add(table, "%s",
		  size_text(rates[STATISTIC_bytes_received] + rates[STATISTIC_bytes_read]).text);
	table_add(table, "%s", count_text(rates[STATISTIC_stalls]).text);
	table_add(table, "%" PRIu64, row->values[STATISTIC_queued]);
	if (row->peer)
		table_add(table, "-");
	else
		table_add(table, "%" PRIu64, row->values[STATISTIC_receives_posted]);
	table_add(table, "%" PRIu64, row->values[STATISTIC_unexpected]);
	table_add(table, "%" PRIu64, row->values[STATISTIC_errors]);
}

/* Equal for the rows of one process that are shown as one. */
static int compare_rows(const void *left, const void *right)
{
	const struct sample_row *a = left;
	const struct sample_row *b = right;
	int order = COMPARE(!!a->peer, !!b->peer);

	if (order || !a->peer)
		return order;
	order = strverscmp(name_of(a), name_of(b));
	return order ? order : COMPARE(a->link, b->link);
}

static void add_process(struct table *table, const struct sample_row *first, size_t count,
			bool with_peers, size_t limit)
{
	struct sample_row *rows =
		memcpy(allocate(count, sizeof(*rows)), first, count * sizeof(*rows));

	qsort(rows, count, sizeof(*rows), compare_rows);
	for (size_t at = 0; at < count && (with_peers || !at);) {
		struct sample_row *sum = &rows[at];

		for (at++; at < count && !compare_rows(sum, &rows[at]); at++) {
			rows[at].values[STATISTIC_rails] &= ~sum->values[STATISTIC_rails];
			for (size_t i = 0; i < STATISTIC_COUNT; i++) {
				sum->values[i] += rows[at].values[i];
				sum->rates[i] += rows[at].rates[i];
			}
		}
		if (table_admit_row(table, limit))
			add_row(table, sum);
	}
	free(rows);
}

static void add_pending(struct table *table, const struct sample_row *row, size_t limit)
{
	for (size_t i = 0; i < row->pending_count; i++) {
		const struct sample_pending *pending = &row->pending[i];
		struct tag tag = sample_tag(row, &pending->entry);

		if (!table_admit_row(table, limit))
			continue;
		table_add(table, "%d", row->process->pid);
		table_add(table, "%s", name_of(row));
		table_add(table, "%s %s, %s, %s", sample_pending_words(&pending->entry).phrase,
			  pending->remote ? pending->remote->label : pending->peer,
			  tag_text(&tag).text, size_text((double)pending->entry.size).text);
	}
}

bool top_print_tables(const struct sample *sample, pid_t only, bool with_peers, size_t limit)
{
	const struct sample_row *rows = sample->rows;
	size_t spare = limit - min_size(limit, LINES_AROUND_PENDING);
	struct table processes;
	struct table pending;

	table_open(&pending, "Waiting, with no message since the last update", "rll",
		   "pid|name|what");
	for (size_t i = 0; i < sample->count; i++)
		if (!only || rows[i].process->pid == only)
			add_pending(&pending, &rows[i], limit ? max_size(spare / 2, 1) : 0);
	if (limit && table_rows(&pending))
		limit = max_size(spare - min_size(spare, table_rows(&pending)), 1);
	table_open(&processes, NULL, "rllrrrrrrrrrr",
		   "pid|command|name|sent/s|received/s|rma/s|out/s|in/s|stalls/s|queued|posted|"
		   "unexpected|errors");
	for (size_t first = 0, end = 0; first < sample->count; first = end) {
		while (end < sample->count && rows[end].process == rows[first].process)
			end++;
		if (!only || rows[first].process->pid == only)
			add_process(&processes, &rows[first], end - first, with_peers, limit);
	}

	bool shown = table_rows(&processes);

	if (shown)
		table_print(&processes, stdout);
	if (table_rows(&pending))
		table_print(&pending, stdout);
	table_close(&processes);
	table_close(&pending);
	return shown;
}
