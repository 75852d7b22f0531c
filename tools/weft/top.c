/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* weft top: the rates, queues and stalls of running processes. */
#include <errno.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include "trace/schema.h"
#include "weft/json.h"
#include "weft/output.h"
#include "weft/table.h"
#include "weft/top/sample.h"
#include "weft/units.h"

#define CLEAR_SCREEN "\033[H\033[J"
#define LINES_AROUND_ROWS 4

static uint64_t interval = SECOND;
static uint64_t updates;
static uint64_t only_pid;
static bool once;
static bool as_json;
static bool with_peers;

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

static void show_json(const struct sample *sample)
{
	struct json json = {.file = stdout};

	json_open_object(&json, NULL);
	json_open_array(&json, "endpoints");
	for (size_t i = 0; i < sample->count;) {
		json_open_object(&json, NULL);
		json_signed(&json, "pid", sample->rows[i].pid);
		json_text(&json, "command", sample->rows[i].command);
		write_counts(&json, &sample->rows[i]);
		json_open_array(&json, "peers");
		for (i++; i < sample->count && sample->rows[i].peer; i++) {
			json_open_object(&json, NULL);
			json_text(&json, "link", trace_link_name(sample->rows[i].link));
			write_counts(&json, &sample->rows[i]);
			json_close_object(&json);
		}
		json_close_array(&json);
		json_close_object(&json);
	}
	json_close_array(&json);
	json_close_object(&json);
}

static void add_row(struct table *table, const struct sample_row *row)
{
	const double *rates = row->rates;

	table_add(table, "%.0d", row->peer ? 0 : row->pid);
	table_add(table, "%s%s", row->peer ? "  via " : "",
		  row->peer ? trace_link_name(row->link) : row->command);
	table_add(table, "%s", row->name);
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

/* How many rows to show: 0 unless each update replaces the last on a screen. */
static size_t screen_rows(void)
{
	const char *terminal = getenv("TERM");
	struct winsize size;

	if (once || !terminal || !strcmp(terminal, "dumb") ||
	    ioctl(STDOUT_FILENO, TIOCGWINSZ, &size) || size.ws_row <= LINES_AROUND_ROWS)
		return 0;
	return size.ws_row - LINES_AROUND_ROWS;
}

static void show_table(const struct sample *sample)
{
	size_t limit = screen_rows();
	struct table table;

	table_open(&table, NULL, "rllrrrrrrrrrr",
		   "pid|command|address|sent/s|received/s|rma/s|out/s|in/s|stalls/s|queued|posted|"
		   "unexpected|errors");
	for (size_t i = 0; i < sample->count; i++) {
		if (sample->rows[i].peer && !with_peers)
			continue;
		if (limit && table_rows(&table) == limit)
			table.omitted++;
		else
			add_row(&table, &sample->rows[i]);
	}
	printf("%s", limit ? CLEAR_SCREEN : "");
	if (sample->count)
		table_print(&table, stdout);
	else if (only_pid)
		printf("Process %" PRIu64 " has no weft endpoint open.\n", only_pid);
	else
		printf("None of your processes has a weft endpoint open.\n");
	table_close(&table);
}

static int run(int count, char **operands)
{
	char path[64];
	struct sample before;
	struct sample now;

	(void)snprintf(path, sizeof(path), "/proc/%" PRIu64 "/fd", only_pid);
	if (only_pid && access(path, R_OK))
		return fail("cannot look at process %" PRIu64 ": %s", only_pid,
			    strerror(errno == ENOENT ? ESRCH : errno));
	if (once && updates)
		return fail_usage("give either --once or --count");
	updates = once ? 1 : updates;
	sample_take(&before, (pid_t)only_pid, NULL);
	for (uint64_t shown = 0; (!updates || shown < updates) && !fflush(stdout); shown++) {
		struct timespec until = clock_timespec(before.time + interval);

		while (clock_nanosleep(CLOCK_MONOTONIC, TIMER_ABSTIME, &until, NULL) == EINTR)
			continue;
		sample_take(&now, (pid_t)only_pid, &before);
		(as_json ? show_json : show_table)(&now);
		free(before.rows);
		before = now;
	}
	free(before.rows);
	return STATUS_SUCCESS;
}

static const struct command_option options[] = {
	{"pid", 'p', OPTION_NUMBER, &only_pid, "PID", .help = "show only this process", .least = 1,
	 .most = INT32_MAX},
	{"peers", 0, OPTION_FLAG, &with_peers, .help = "add a row for each peer"},
	{"interval", 'i', OPTION_DURATION, &interval, "TIME",
	 .help = "measure rates over this time (default 1s)", .least = MILLISECOND,
	 .most = 86400 * SECOND},
	{"count", 'n', OPTION_NUMBER, &updates, "N", .help = "end after this many updates",
	 .least = 1},
	{"once", 0, OPTION_FLAG, &once, .help = "end after one update"},
	{"json", 0, OPTION_FLAG, &as_json, .help = "write a line of JSON for each update"},
	{0},
};

const struct command top_command = {
	.name = "top",
	.summary = "watch the rates, queues and stalls of running processes",
	.details =
		"queued: operations waiting to be sent; posted: receives waiting for a message;\n"
		"unexpected: messages waiting for a receive. Ctrl-C ends the display.",
	.options = options,
	.run = run,
};
