/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* weft stat: counts and samples CPU events, for each thread and each CPU. */
#include <errno.h>
#include <inttypes.h>
#include <limits.h>
#include <signal.h>
#include <string.h>
#include <sys/resource.h>

#include "base/clock.h"
#include "base/settings.h"
#include "weft/launch.h"
#include "weft/output.h"
#include "weft/stat/catalogue.h"
#include "weft/stat/report.h"

#define DEFAULT_PERIOD 1000000
/* Short enough that the kernel's highest rate of samples does not fill a ring. */
#define BUSY_TICK (10 * MILLISECOND)
#define IDLE_TICK (100 * MILLISECOND)
/* Looking for threads takes at most one part in this many of a CPU. */
#define SCAN_SHARE 20

static struct plan plan;
static struct option_list event_lists;
static const char *sampled;
static const char *output_path;
static uint64_t process;
static uint64_t thread;
static uint64_t interval;
static uint64_t report_limit;
static bool as_json;
static bool only_list;

static FILE *output;
static sigset_t signals;

static void write_report(struct survey *survey, bool last)
{
	struct report report = {.last = last, .deltas = interval};

	survey_read(survey, last);
	report_open(&report, survey);
	(as_json ? report_write_json : report_write_text)(&report, output);
	report_close(&report);
	survey_mark_reported(survey);
	fflush(output);
}

/* Returns whether the run should end. A command decides that for itself. */
static bool sleep_until(uint64_t deadline, const struct launch *launch)
{
	uint64_t now = clock_now();
	struct timespec pause = clock_timespec(deadline > now ? deadline - now : 0);
	siginfo_t signal;
	bool interrupted =
		sigtimedwait(&signals, &signal, &pause) > 0 && signal.si_signo != SIGCHLD;

	if (!launch)
		return interrupted;
	/* What comes from the terminal has reached the command too. */
	if (interrupted && signal.si_code != SI_KERNEL)
		kill(launch->child, signal.si_signo);
	return launch_ended(launch);
}

static void observe(struct survey *survey, const struct launch *launch)
{
	uint64_t tick = plan.period || plan.per_thread ? BUSY_TICK : IDLE_TICK;
	bool scans = plan.per_thread || (plan.process && !launch);
	uint64_t next_report = interval ? survey->started + interval : CLOCK_NEVER;
	uint64_t next_scan = 0;

	for (uint64_t reports = 0;;) {
		bool ended = sleep_until(min_size(clock_now() + tick, next_report), launch);
		uint64_t now = clock_now();

		survey_drain_samples(survey);
		if (scans && (ended || now >= next_scan)) {
			ended |= !survey_scan(survey) && !launch;
			next_scan = now + min_size((clock_now() - now) * SCAN_SHARE, IDLE_TICK);
		}
		if (ended || (now >= next_report && ++reports == report_limit))
			break;
		if (now >= next_report) {
			write_report(survey, false);
			next_report += ((now - next_report) / interval + 1) * interval;
		}
	}
	write_report(survey, true);
}

/* After the fork, so that the command inherits neither change. */
static void prepare_process(void)
{
	struct rlimit descriptors;

	if (!getrlimit(RLIMIT_NOFILE, &descriptors)) {
		descriptors.rlim_cur = descriptors.rlim_max;
		setrlimit(RLIMIT_NOFILE, &descriptors);
	}
	sigemptyset(&signals);
	sigaddset(&signals, SIGCHLD);
	sigaddset(&signals, SIGINT);
	sigaddset(&signals, SIGTERM);
	sigprocmask(SIG_BLOCK, &signals, NULL);
}

static int measure(char **words)
{
	struct launch held;
	struct launch *launch = *words ? &held : NULL;
	struct survey survey;

	if (launch && !launch_hold(launch, words))
		return STATUS_FAILURE;
	if (launch && !plan.all_cpus) {
		plan.process = launch->child;
		plan.launched = true;
	}
	prepare_process();

	bool opened = survey_open(&survey, &plan);

	if (opened) {
		survey_start(&survey);
		if (!launch || launch_release(launch))
			observe(&survey, launch);
	}
	survey_close(&survey);
	if (launch)
		return launch_finish(launch);
	return opened ? STATUS_SUCCESS : STATUS_FAILURE;
}

static const char *find_conflict(bool command)
{
	bool attached = process || thread;

	if (only_list)
		return command || attached || plan.all_cpus ? "--list counts nothing" : NULL;
	if (!command && !attached && !plan.all_cpus)
		return "name a command, or give --pid or --all-cpus";
	if (attached && (command || plan.all_cpus))
		return "--pid and --thread go with neither a command nor --all-cpus";
	if (plan.all_cpus && (plan.per_thread || plan.children))
		return "--all-cpus goes with neither --per-thread nor --children";
	if (plan.period && !sampled)
		return "--period needs --sample";
	if (report_limit && (!interval || command))
		return "--count needs --interval, and does not go with a command";
	return NULL;
}

static int find_target(void)
{
	uint64_t id = thread ? thread : process;

	plan.thread = (pid_t)thread;
	plan.process = thread_process((pid_t)id);
	if (!plan.process)
		return fail("there is no %s %" PRIu64, thread ? "thread" : "process", id);
	if (process && plan.process != (pid_t)process)
		return fail("%" PRIu64 " is a thread of process %d%s", id, plan.process,
			    thread ? "" : "; give it to --thread");
	return STATUS_SUCCESS;
}

static int stat_main(int count, char **words)
{
	const char *conflict = find_conflict(count);

	if (conflict)
		return fail_usage("%s", conflict);
	settings_load(NULL);
	if (sampled && !plan.period)
		plan.period = DEFAULT_PERIOD;

	int status = process || thread ? find_target() : STATUS_SUCCESS;

	if (!status && !only_list)
		status = plan_events(&plan, &event_lists, sampled);
	if (status)
		return status;
	output = output_path ? fopen(output_path, "we") : stdout;
	if (!output)
		return fail("cannot write '%s': %s", output_path, strerror(errno));
	if (only_list)
		catalogue_write(output, as_json);
	else
		status = measure(words);
	if (output_path && (ferror(output) | fclose(output)))
		return fail("cannot write all of '%s'; is its disk full?", output_path);
	return status;
}

static const struct command_option options[] = {
	{"event", 'e', OPTION_LIST, &event_lists, "EVENTS",
	 .help = "count these events, separated by commas, as one group; may be given again "
		 "(default: cycles,instructions)"},
	{"pid", 'p', OPTION_NUMBER, &process, "PID", "count all the threads of a running process",
	 1, INT_MAX},
	{"thread", 't', OPTION_NUMBER, &thread, "TID", "count only this running thread", 1,
	 INT_MAX},
	{"all-cpus", 'a', OPTION_FLAG, &plan.all_cpus, .help = "count everything on each CPU"},
	{"children", 0, OPTION_FLAG, &plan.children, .help = "count child processes too"},
	{"per-thread", 0, OPTION_FLAG, &plan.per_thread, .help = "give each thread its own rows"},
	{"pin", 0, OPTION_FLAG, &plan.pinned, .help = "never let a group share its counters"},
	{"sample", 0, OPTION_TEXT, &sampled, "EVENT", .help = "also sample this event on each CPU"},
	{"period", 0, OPTION_NUMBER, &plan.period, "N",
	 "take a sample in every N events, or nanoseconds of a clock (default: 1000000)", 1,
	 INT64_MAX},
	{"interval", 'i', OPTION_DURATION, &interval, "TIME", "report totals and deltas this often",
	 BUSY_TICK, 86400 * SECOND},
	{"count", 'n', OPTION_NUMBER, &report_limit, "N", "end after N reports", .least = 1},
	{"output", 'o', OPTION_TEXT, &output_path, "FILE",
	 .help = "write the reports to this file"},
	{"json", 0, OPTION_FLAG, &as_json, .help = "write each report as a line of JSON"},
	{"list", 0, OPTION_FLAG, &only_list, .help = "show this machine's counters and events"},
	{0},
};

const struct command stat_command = {
	.name = "stat",
	.summary = "count CPU events for each thread and each CPU",
	.operands = "[[--] COMMAND [ARGUMENT]...]",
	.details = "Examples:\n"
		   "  weft stat --children --per-thread -- mpirun -n 2 ./program\n"
		   "  weft stat -e cycles,instructions -e cache-misses -i 1s -p 4242\n"
		   "  weft stat --sample cpu-clock --period 1000000 -a -- sleep 1",
	.options = options,
	.wraps = true,
	.run = stat_main,
};
