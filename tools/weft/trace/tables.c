/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Words a summary for people. */
#include "weft/trace/tables.h"

#include <inttypes.h>
#include <stdlib.h>

#include "weft/output.h"
#include "weft/units.h"

#define ROWS_MAX 64
#define LIST_ROWS_MAX 32
#define PEER_COLUMNS_MAX 8

typedef struct quantity unit(double value);

static void add_quantity(struct table *table, unit *text, uint64_t value)
{
	table_add(table, "%s", text((double)value).text);
}

static void add_leftovers(struct table *table, const struct vector *leftovers)
{
	vector_for_each (leftovers, struct leftover, leftover) {
		if (!table_admit_row(table, LIST_ROWS_MAX))
			continue;

		char *text = leftover_text(leftover);

		table_add(table, "%s", leftover->endpoint->process->label);
		add_quantity(table, duration_text, leftover->since);
		table_add(table, "%s%s%s", text, leftover->started ? ", begun" : "",
			  leftover->endpoint->closed ? ", discarded at close" : "");
		free(text);
	}
}

static void tabulate_unfinished(struct table *table, const struct summary *summary)
{
	table_open(table, "Operations that never completed", "lrl", "process|posted at|waits for");
	add_leftovers(table, &summary->leftovers.unfinished);
}

static void tabulate_unmatched(struct table *table, const struct summary *summary)
{
	table_open(table, "Messages that no receive matched", "lrl", "process|arrived at|holds");
	add_leftovers(table, &summary->leftovers.unmatched);
}

static void add_wait(struct table *table, uint64_t nanoseconds)
{
	table_add(table, "%s", nanoseconds ? duration_text((double)nanoseconds).text : "-");
}

static int compare_waiters(const void *left, const void *right)
{
	return COMPARE(*(const struct waiter *const *)left, *(const struct waiter *const *)right);
}

/* A large job has room only for the processes that caused the most waiting. */
static void tabulate_waits(struct table *table, const struct summary *summary)
{
	static char sides[PEER_COLUMNS_MAX + sizeof("lrrr")];
	const struct waits *waits = &summary->waits;
	size_t count = summary->trace->processes.count;
	size_t columns = min_size(count, PEER_COLUMNS_MAX);
	size_t rows = waits->pairs.count ? min_size(count, LIST_ROWS_MAX) : 0;
	const struct waiter **peers = waits_by_blame(waits);
	const struct waiter **waiters = waits_by_blame(waits);

	qsort(peers, columns, sizeof(*peers), compare_waiters);
	qsort(waiters, rows, sizeof(*waiters), compare_waiters);
	(void)snprintf(sides, sizeof(sides), "lrrr%.*s", (int)columns, "rrrrrrrr");
	*table = (struct table){"Time that each process waited for each peer", sides,
				.omitted = count - rows};
	table_add(table, "process");
	for (size_t i = 0; i < columns; i++)
		table_add(table, "%s", peers[i]->process->label);
	table_add(table, "all peers");
	table_add(table, "a CPU");
	table_add(table, "caused");
	for (size_t row = 0; row < rows; row++) {
		table_add(table, "%s", waiters[row]->process->label);
		for (size_t i = 0; i < columns; i++)
			add_wait(table,
				 waits_between(waits, waiters[row]->process, peers[i]->process));
		add_wait(table, waiters[row]->waited);
		add_wait(table, waiters[row]->preempted);
		add_wait(table, waiters[row]->caused);
	}
	free(peers);
	free(waiters);
}

/* Begins a row if there is room. */
static bool add_pair(struct table *table, const struct traffic *row)
{
	if (!table_admit_row(table, ROWS_MAX))
		return false;
	table_add(table, "%s", traffic_process(row)->label);
	table_add(table, "%s", peer_label(row->peer));
	table_add(table, "%s", trace_link_name(row->peer->link));
	return true;
}

static void add_count(struct table *table, uint64_t count, unit *text, uint64_t total)
{
	table_add(table, "%" PRIu64, count);
	add_quantity(table, text, total);
}

static void tabulate_messages(struct table *table, const struct summary *summary)
{
	table_open(table, "Messages", "lllrrrr", "process|peer|link|sent|bytes|received|bytes");
	for (size_t i = 0; i < summary->traffic_count; i++) {
		const struct traffic *row = &summary->traffic[i];

		if ((row->messages_sent || row->messages_received) && add_pair(table, row)) {
			add_count(table, row->messages_sent, size_text, row->bytes_sent);
			add_count(table, row->messages_received, size_text, row->bytes_received);
		}
	}
}

static void tabulate_one_sided(struct table *table, const struct summary *summary)
{
	table_open(table, "One-sided operations", "lllrrrrr",
		   "process|peer|link|writes|bytes|reads|bytes|atomics");
	for (size_t i = 0; i < summary->traffic_count; i++) {
		const struct traffic *row = &summary->traffic[i];

		if ((row->writes || row->reads || row->atomics) && add_pair(table, row)) {
			add_count(table, row->writes, size_text, row->bytes_written);
			add_count(table, row->reads, size_text, row->bytes_read);
			table_add(table, "%" PRIu64, row->atomics);
		}
	}
}

static void tabulate_delays(struct table *table, const struct summary *summary)
{
	table_open(table, "Delays and failures", "lllrrrrrr",
		   "process|peer|link|credit stalls|stalled|late receives|mean wait|errors|"
		   "reconnects");
	for (size_t i = 0; i < summary->traffic_count; i++) {
		const struct traffic *row = &summary->traffic[i];

		if ((row->stalls || row->late_receives || row->errors || row->reconnects) &&
		    add_pair(table, row)) {
			add_count(table, row->stalls, duration_text, row->stalled_ns);
			add_count(table, row->late_receives, duration_text,
				  row->late_ns / max_size(row->late_receives, 1));
			table_add(table, "%" PRIu64, row->errors);
			table_add(table, "%" PRIu64, row->reconnects);
		}
	}
}

static void tabulate_paths(struct table *table, const struct summary *summary)
{
	table_open(table, "Paths", "lllllrrl",
		   "process|peer|link|interfaces|peer's address|lanes|lost|first loss");
	/* In a large job, those that were lost must not be cut off. */
	for (int lost = 1; lost >= 0; lost--) {
		vector_for_each (&summary->paths.rows, struct path_use, path) {
			if ((path->losses > 0) != lost || !table_admit_row(table, ROWS_MAX))
				continue;
			table_add(table, "%s", path->peer->endpoint->process->label);
			table_add(table, "%s", peer_label(path->peer));
			table_add(table, "%s", trace_link_name(path->link));
			table_add(table, "%u to %u", path->interface, path->peer_interface);
			table_add(table, "%s", path_address(path).text);
			table_add(table, "%" PRIu64, path->lanes);
			table_add(table, "%" PRIu64, path->losses);
			if (lost)
				table_add(table, "at %s: %s",
					  duration_text((double)path->first_loss).text,
					  path_cause(path));
			else
				table_add(table, "-");
		}
	}
}

#define DISTRIBUTION_SIDES "lrrrrrr"
#define DISTRIBUTION_HEADINGS "|count|mean|median|90%|99%|largest"

static void add_distribution(struct table *table, const char *name, const char *detail,
			     const struct histogram *histogram, unit *text)
{
	static const unsigned int percents[] = {50, 90, 99, 100};

	if (!histogram->count)
		return;
	table_add(table, "%s%s%s", name, *detail ? ": " : "", detail);
	table_add(table, "%" PRIu64, histogram->count);
	table_add(table, "%s", text(histogram->sum / (double)histogram->count).text);
	for (size_t i = 0; i < ARRAY_SIZE(percents); i++)
		add_quantity(table, text, histogram_percentile(histogram, percents[i]));
}

static void tabulate_sizes(struct table *table, const struct summary *summary)
{
	table_open(table, "Sizes", DISTRIBUTION_SIDES, "operation" DISTRIBUTION_HEADINGS);
	for (size_t kind = 0; kind < KIND_COUNT; kind++)
		add_distribution(table, kind_names[kind], "", &summary->kinds[kind].sizes,
				 size_text);
}

static void tabulate_latencies(struct table *table, const struct summary *summary)
{
	table_open(table, "Latency from departure to arrival", DISTRIBUTION_SIDES,
		   "link" DISTRIBUTION_HEADINGS);
	for (unsigned int link = 0; link < ARRAY_SIZE(summary->latencies); link++)
		add_distribution(table, trace_link_name(link), "", &summary->latencies[link],
				 duration_text);
}

static void tabulate_durations(struct table *table, const struct summary *summary)
{
	table_open(table, "Time from post to completion", DISTRIBUTION_SIDES,
		   "operation" DISTRIBUTION_HEADINGS);
	for (size_t kind = 0; kind < KIND_COUNT; kind++)
		add_distribution(table, kind_names[kind], "", &summary->kinds[kind].durations,
				 duration_text);
}

static void tabulate_costs(struct table *table, const struct summary *summary)
{
	const struct vector *counters = &summary->trace->counters;

	table_open(table, "Performance counters from post to completion", DISTRIBUTION_SIDES,
		   "operation" DISTRIBUTION_HEADINGS);
	for (size_t i = 0; i < counters->count; i++)
		for (size_t kind = 0; kind < KIND_COUNT; kind++)
			add_distribution(table, kind_names[kind], counters->items[i],
					 &summary->kinds[kind].costs[i], count_text);
}

static void tabulate_marks(struct table *table, const struct summary *summary)
{
	table_open(table,
		   summary->type_counts[TRACE_MARK] > MARKS_KEPT ? "The earliest marks" : "Marks",
		   "lrl", "process|at|text");
	vector_for_each (&summary->marks, struct mark, mark) {
		if (table_admit_row(table, LIST_ROWS_MAX)) {
			table_add(table, "%s", mark->process->label);
			add_quantity(table, duration_text, mark->time);
			table_add(table, "%s", mark->text);
		}
	}
}

static void tabulate_processes(struct table *table, const struct summary *summary)
{
	table_open(table, "Processes", "lllrrl", "process|command|host|pid|events|recorded");
	vector_for_each (&summary->trace->processes, struct process, process) {
		if (!table_admit_row(table, LIST_ROWS_MAX))
			continue;
		table_add(table, "%s", process->label);
		table_add(table, "%s", process->header.command);
		table_add(table, "%s", process->header.host);
		table_add(table, "%u", process->header.process);
		table_add(table, "%" PRIu64, process->events);
		table_add(table, "%s%s",
			  process->has_start ? "from the start" : "the latest events",
			  process->has_end ? " to the end" : ", without an end");
	}
}

void summary_tables(const struct summary *summary, table_visitor *visit, void *argument)
{
	static void (*const makers[])(struct table *, const struct summary *) = {
		tabulate_unfinished, tabulate_unmatched, tabulate_waits, tabulate_messages,
		tabulate_one_sided,  tabulate_delays,	 tabulate_paths, tabulate_sizes,
		tabulate_latencies,  tabulate_durations, tabulate_costs, tabulate_marks,
		tabulate_processes};

	for (size_t i = 0; i < ARRAY_SIZE(makers); i++) {
		struct table table;

		makers[i](&table, summary);
		if (table_rows(&table))
			visit(&table, argument);
		table_close(&table);
	}
}

char *summary_headline(const struct summary *summary)
{
	const struct trace *trace = summary->trace;

	return format_text("%zu process%s on %zu host%s, %" PRIu64 " event%s in %s",
			   trace->processes.count, trace->processes.count == 1 ? "" : "es",
			   trace->hosts.count, trace->hosts.count == 1 ? "" : "s", trace->events,
			   trace->events == 1 ? "" : "s",
			   duration_text((double)trace->duration).text);
}

static void print_table(const struct table *table, void *file)
{
	table_print(table, file);
}

static void print_findings(const struct summary *summary, FILE *file)
{
	vector_for_each (&summary->findings, struct trace_finding, finding) {
		print(file, "%s*%s ", colour(file, COLOUR_RED), colour(file, COLOUR_RESET));
		text_print(file, finding->text, 0);
		print(file, "%s%s\n", finding->remedy ? " " : "",
		      finding->remedy ? finding->remedy : "");
	}
	if (!summary->findings.count) {
		char *line = findings_all_clear(summary);

		print(file, "%s\n", line);
		free(line);
	}
}

void summary_print(const struct summary *summary, FILE *file)
{
	char *headline = summary_headline(summary);

	print_findings(summary, file);
	print(file, "\n%s\n", headline);
	free(headline);
	summary_tables(summary, print_table, file);
}
