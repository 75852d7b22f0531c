/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* weft top: the rates, queues and stalls of running processes. */
#include <errno.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include "weft/output.h"
#include "weft/top/views.h"

#define CLEAR_SCREEN "\033[H\033[J"
#define LINES_AROUND_ROWS 4

static uint64_t interval = SECOND;
static uint64_t updates;
static uint64_t only_pid;
static bool once;
static bool as_json;
static bool with_peers;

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

static void show(const struct sample *sample)
{
	size_t limit = screen_rows();

	if (as_json) {
		top_print_json(sample, (pid_t)only_pid);
		return;
	}
	printf("%s", limit ? CLEAR_SCREEN : "");
	if (top_print_tables(sample, (pid_t)only_pid, with_peers, limit))
		return;
	if (only_pid)
		printf("Process %" PRIu64 " has no weft endpoint open.\n", only_pid);
	else
		printf("None of your processes has a weft endpoint open.\n");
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
	sample_take(&before, NULL);
	for (uint64_t shown = 0; (!updates || shown < updates) && !fflush(stdout); shown++) {
		struct timespec until = clock_timespec(before.time + interval);

		while (clock_nanosleep(CLOCK_MONOTONIC, TIMER_ABSTIME, &until, NULL) == EINTR)
			continue;
		sample_take(&now, &before);
		show(&now);
		sample_free(&before);
		before = now;
	}
	sample_free(&before);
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
	.summary = "watch running processes' rates, queues and what they wait for",
	.details =
		"queued: operations waiting to be sent; posted: receives waiting for a message;\n"
		"unexpected: messages waiting for a receive. Ctrl-C ends the display.",
	.options = options,
	.run = run,
};
