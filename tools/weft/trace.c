/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* weft trace: the subcommands that read a job's trace. */
#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "weft/output.h"
#include "weft/trace/open.h"
#include "weft/trace/summary.h"
#include "weft/trace/views.h"

static bool as_json;
static bool allow_unfinished;
static const char *output_path;

typedef bool view(struct trace *trace, FILE *file);

/* Leaves no half-written file behind. */
static bool write_output(struct trace *trace, view *make)
{
	struct stat status;

	if (!stat(output_path, &status) && trace_has_file(trace, &status))
		return refuse("%s is part of the trace; name another file", output_path);

	FILE *file = fopen(output_path, "we");

	if (!file)
		return refuse("cannot write %s: %s", output_path, strerror(errno));

	bool made = make(trace, file);
	bool written = !ferror(file);

	if (fclose(file) || !written)
		made = refuse("cannot write %s: %s", output_path, strerror(errno));
	if (!made && !lstat(output_path, &status) && S_ISREG(status.st_mode))
		unlink(output_path);
	return made;
}

static int run_view(int count, char **paths, view *make)
{
	struct trace trace;

	if (!count)
		return fail_usage("name the directory that FI_WEFT_TRACE named");

	bool to_file = output_path && strcmp(output_path, "-") != 0;
	bool done = trace_open(&trace, paths) &&
		    (to_file ? write_output(&trace, make) : make(&trace, stdout));

	trace_free(&trace);
	return done ? STATUS_SUCCESS : STATUS_FAILURE;
}

static int run_document(int count, char **paths, view *make)
{
	if (count && !output_path && isatty(STDOUT_FILENO))
		return fail_usage("name a file to write with -o FILE");
	return run_view(count, paths, make);
}

static bool summarize(struct trace *trace, FILE *file)
{
	struct summary *summary = summary_open(trace);
	bool played = trace_replay(trace, summary_add, summary);

	if (played) {
		summary_finish(summary);
		(as_json ? summary_print_json : summary_print)(summary, file);
	}
	summary_close(summary);
	return played;
}

static bool check(struct trace *trace, FILE *file)
{
	return trace_check(trace, !allow_unfinished, file);
}

static int run_summary(int count, char **paths)
{
	return run_view(count, paths, summarize);
}

static int run_export(int count, char **paths)
{
	return run_document(count, paths, trace_export);
}

static int run_report(int count, char **paths)
{
	return run_document(count, paths, trace_report);
}

static int run_check(int count, char **paths)
{
	return run_view(count, paths, check);
}

static const struct command_option summary_options[] = {
	{"json", 0, OPTION_FLAG, &as_json,
	 .help = "write JSON, with every row and up to 1,000 marks"},
	{0},
};

static const struct command_option document_options[] = {
	{"output", 'o', OPTION_TEXT, &output_path, "FILE", .help = "write to this file"},
	{0},
};

static const struct command_option check_options[] = {
	{"allow-unfinished", 0, OPTION_FLAG, &allow_unfinished,
	 .help = "accept a job that closed or was killed with work under way"},
	{0},
};

static const struct command summary_subcommand = {
	.name = "summary",
	.summary = "name the cause of a slow or hung job, and show its traffic",
	.operands = "DIR|FILE...",
	.options = summary_options,
	.run = run_summary,
};

static const struct command export_subcommand = {
	.name = "export",
	.summary = "write Chrome trace JSON, for Perfetto",
	.operands = "DIR|FILE...",
	.options = document_options,
	.run = run_export,
};

static const struct command report_subcommand = {
	.name = "report",
	.summary = "write an HTML page with a heat map, histograms and a timeline",
	.operands = "DIR|FILE...",
	.options = document_options,
	.run = run_report,
};

static const struct command check_subcommand = {
	.name = "check",
	.summary = "hold a trace to the protocol's guarantees",
	.operands = "DIR|FILE...",
	.details = "The status is 1 if an event breaks one; the first that does is shown.",
	.options = check_options,
	.run = run_check,
};

static const struct command *const subcommands[] = {&summary_subcommand, &export_subcommand,
						    &report_subcommand, &check_subcommand, NULL};

const struct command trace_command = {
	.name = "trace",
	.summary = "see what a traced job's communication did",
	.details = "Example:\n"
		   "  weft run --trace job -- mpirun -n 4 ./program\n"
		   "  weft trace summary job",
	.subcommands = subcommands,
};
