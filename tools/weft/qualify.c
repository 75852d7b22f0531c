/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* weft qualify: proves each adapter with checked traffic and failures, times it, and reports. */
#include <dlfcn.h>
#include <errno.h>
#include <link.h>
#include <stdlib.h>
#include <sys/utsname.h>

#include "base/clock.h"
#include "base/parse.h"
#include "weft/bench/plan.h"
#include "weft/doctor/checks.h"
#include "weft/doctor/finding.h"
#include "weft/output.h"
#include "weft/qualify/checks.h"

#define DEFAULT_PORT 47593
#define RIVAL "verbs;ofi_rxm"
/* Of the whole time, so that one check that hangs leaves time for the others. */
#define CHECK_SHARE 5
#define REMEDY "attach this report to a bug, with the output of a run under FI_LOG_LEVEL=warn"

static const struct {
	const char *test;
	uint64_t size;
	const char *what;
} timings[] = {
	{"latency", 8, "half a round trip of 8 B"},
	{"rate", 8, "8 B in a stream"},
	{"bandwidth", MIB, "1 MiB in a stream"},
	{"write", 8, "a write of 8 B"},
	{"read", 8, "a read of 8 B"},
};

static const char *address;
static const char *report_path;
static uint64_t port = DEFAULT_PORT;
static uint64_t timeout = 600 * SECOND;
static bool listening;
static bool as_json;
static uint64_t deadline;
static double *next_figure;

static void report_versions(const struct utsname *system)
{
	void *library = dlopen("libibverbs.so.1", RTLD_LAZY);
	struct link_map *map;
	char *path = library && !dlinfo(library, RTLD_DI_LINKMAP, (void *)&map)
			     ? realpath(map->l_name, NULL)
			     : NULL;

	finding_ok("versions", PACKAGE_STRING " on %s: %s %s, %s; rdma-core's %s", system->nodename,
		   system->sysname, system->release, system->machine,
		   path ? path : "library is missing");
	free(path);
	if (library)
		dlclose(library);
}

static void keep_figure(const struct result *result)
{
	const struct figures *figures = result->figures;

	if (figures)
		*next_figure =
			(double)figures->nanoseconds / (double)figures->operations / MICROSECOND;
}

/* A meeting's work, whose argument is the provider. */
static bool measure(struct meeting *meeting, struct oob *oob)
{
	struct plan plan = {.provider = meeting->argument,
			    .address = meeting->address,
			    .regions = 1,
			    .size_count = 1,
			    .settings.duration = 200 * MILLISECOND,
			    .report = keep_figure};
	bool good = trial_pin(NULL, !oob->leader);

	unsetenv("FI_PROVIDER");
	/* By default rxm makes queues for a thousand peers, which not every device has room for. */
	setenv("FI_UNIVERSE_SIZE", "16", 0);
	for (size_t i = 0; good && i < ARRAY_SIZE(timings); i++) {
		plan.sizes[0] = timings[i].size;
		next_figure = &meeting->figures[i];
		good = parse_choices(timings[i].test, PLAN_TESTS, &plan.tests) &&
		       plan_run(&plan, oob);
	}
	return good;
}

/* Both hosts start a meeting, or neither does. */
static bool hold(struct meeting *meeting, struct errand *errand)
{
	uint64_t now = clock_now();
	uint8_t ours = now < deadline;
	uint8_t theirs = ours;

	if (meeting->control && !oob_swap(meeting->control, &ours, &theirs, sizeof(ours))) {
		*errand = (struct errand){.said = "not run: the other host has gone"};
		return false;
	}
	if (!ours || !theirs) {
		*errand = (struct errand){.said = "not run: --timeout has passed"};
		return false;
	}
	meeting->timeout = min_size(timeout / CHECK_SHARE, deadline - now);
	return meeting_run(meeting, errand);
}

static void time_port(const char *name, struct meeting weft)
{
	struct meeting rival = weft;
	struct errand errand;

	weft.work = rival.work = measure;
	weft.argument = "weft";
	rival.argument = RIVAL;
	if (!hold(&weft, &errand)) {
		finding(FINDING_PROBLEM, "timing", REMEDY, "%s: %s", name, errand.said);
		return;
	}
	if (!hold(&rival, &errand))
		finding(FINDING_NOTE, "timing",
			"it needs libfabric's verbs provider, and a high memlock limit",
			"%s: " RIVAL " could not be timed: %s", name, errand.said);
	for (size_t i = 0; i < ARRAY_SIZE(timings); i++)
		if (rival.figures[i] > 0)
			finding_ok("timing", "%s: %s takes %.3f us, and %.3f us on " RIVAL, name,
				   timings[i].what, weft.figures[i], rival.figures[i]);
		else
			finding_ok("timing", "%s: %s takes %.3f us", name, timings[i].what,
				   weft.figures[i]);
}

static void qualify_port(const struct rdma_port *rdma_port, struct meeting model)
{
	bool good = true;

	model.address = rdma_port->address;
	model.links = "verbs";
	for (const struct qualification *check = qualifications; check->topic; check++) {
		struct meeting meeting = model;
		struct errand errand;

		meeting.work = qualification_work;
		meeting.argument = check;
		if (hold(&meeting, &errand)) {
			finding_ok(check->topic, "%s: %s", rdma_port->name, check->claim);
		} else {
			finding(FINDING_PROBLEM, check->topic, REMEDY, "%s: not true that %s: %s",
				rdma_port->name, check->claim, errand.said);
			good = false;
		}
	}
	/* The speed of a wrong result means nothing. */
	if (good)
		time_port(rdma_port->name, model);
}

/* The hosts' ports meet in their order. The host with fewer uses some again. */
static void qualify_ports(const struct rdma_ports *ports, struct meeting model)
{
	uint8_t ours = min_size(ports->count, UINT8_MAX);
	uint8_t theirs = ours;

	if (model.control && !(conversation_greet(model.control, "weft qualify") &&
			       oob_swap(model.control, &ours, &theirs, sizeof(ours))))
		finding(FINDING_PROBLEM, "hosts", "run one release of weft qualify on both",
			"the other host does not answer as weft qualify does");
	else if (!ours || !theirs)
		finding(FINDING_PROBLEM, "devices", "follow the remedies of 'weft doctor'",
			"%s host has no RDMA port that weft can use", ours ? "the other" : "this");
	else
		for (size_t i = 0; i < max_size(ours, theirs); i++)
			qualify_port(&ports->items[i % ours], model);
}

static void qualify_with(const char *host, const struct rdma_ports *ports)
{
	struct oob control;

	if (host ? !oob_connect(&control, host, (uint16_t)port, deadline)
		 : !oob_listen(&control, address, (uint16_t)port)) {
		finding(FINDING_PROBLEM, "hosts",
			"run 'weft qualify --listen' on one, and let a firewall pass its --port",
			"the hosts did not meet on TCP port %u", (unsigned int)port);
		return;
	}
	if (!host)
		deadline = clock_now() + timeout;
	qualify_ports(ports, (struct meeting){.control = &control,
					      .host = host,
					      .port = host ? (uint16_t)port : oob_port(&control)});
	oob_close(&control);
}

static int run_checks(const char *host, const struct utsname *system, FILE *report)
{
	struct rdma_ports ports;

	deadline = clock_now() + timeout;
	findings_open(as_json, report);
	report_versions(system);
	if (!check_host(&ports, timeout / CHECK_SHARE))
		ports.count = 0;
	if (host || listening)
		qualify_with(host, &ports);
	else
		qualify_ports(&ports, (struct meeting){0});
	free(ports.items);
	return findings_close();
}

static int qualify(int count, char **hosts)
{
	struct utsname system = {0};

	if (count + listening > 1)
		return fail_usage("give one host, or --listen");
	if ((address && !listening) || (port != DEFAULT_PORT && !count && !listening))
		return fail_usage("--address needs --listen, and --port a host or --listen");
	uname(&system);

	char *path = report_path ? format_text("%s", report_path)
				 : format_text("weft-qualify-%s-%lld.txt", system.nodename,
					       (long long)time(NULL));
	FILE *report = fopen(path, report_path ? "we" : "wxe");
	int status = report ? run_checks(hosts[0], &system, report) : STATUS_FAILURE;

	if (!report || ferror(report) | fclose(report))
		status = fail("cannot write the report '%s': %s", path, strerror(errno));
	else
		notice("the report is in %s", path);
	free(path);
	return status;
}

static const struct command_option options[] = {
	{"output", 'o', OPTION_TEXT, &report_path, "FILE",
	 .help = "where to write the report (weft-qualify-HOST-TIME.txt)"},
	{"listen", 0, OPTION_FLAG, &listening, .help = "wait for another host to connect"},
	{"address", 0, OPTION_TEXT, &address, "ADDRESS", .help = "the local address to listen on"},
	{"port", 0, OPTION_NUMBER, &port, "PORT", "the TCP port where the hosts meet (47593)",
	 .most = UINT16_MAX},
	{"timeout", 0, OPTION_DURATION, &timeout, "TIME", "how long all checks may take (10m)",
	 MILLISECOND, 86400 * SECOND},
	{"json", 0, OPTION_FLAG, &as_json, .help = "write the findings to standard output as JSON"},
	{0},
};

const struct command qualify_command = {
	.name = "qualify",
	.summary = "prove that weft works on each RDMA adapter, time it, and write a report",
	.operands = "[HOST]",
	.details = "It changes no setting. The exit status is 1 if a check fails.\n"
		   "Between two hosts, run 'weft qualify --listen' on one, and\n"
		   "'weft qualify HOST' on the other.",
	.options = options,
	.run = qualify,
};
