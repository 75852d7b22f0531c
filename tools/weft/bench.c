/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* weft bench: measures any libfabric provider between two processes. */
#include <sched.h>
#include <stdlib.h>

#include "base/clock.h"
#include "base/parse.h"
#include "weft/bench/plan.h"
#include "weft/bench/tests.h"
#include "weft/output.h"

#define DEFAULT_PORT 47591
#define LARGEST_SIZE (64 * GIB)

static struct plan plan = {
	.provider = "weft",
	.tests = UINT64_MAX,
	.regions = 3,
	.settings.duration = 200 * MILLISECOND,
};
static const char *size_list;
static const char *cpu_list;
static const char *server;
static bool listening;
static bool as_json;
static bool count_packets;
static uint64_t port = DEFAULT_PORT;
static uint64_t timeout = 30 * SECOND;

/* Reads sizes between commas. Returns their number, or 0 for a mistake. */
static size_t parse_list(const char *text, uint64_t *values, size_t capacity, uint64_t largest)
{
	char *copy = format_text("%s", text);
	size_t count = 0;

	for (char *rest = copy; rest; count++)
		if (count == capacity || !parse_size(strsep(&rest, ","), &values[count]) ||
		    values[count] > largest) {
			count = 0;
			break;
		}
	free(copy);
	return count;
}

static bool meet(struct oob *oob)
{
	if (listening)
		return oob_listen(oob, plan.address, (uint16_t)port);
	if (server)
		return oob_connect(oob, server, (uint16_t)port, clock_now() + timeout);
	return oob_fork(oob);
}

static int bench_run(int count, char **operands)
{
	bool two_hosts = listening || server;
	struct oob oob;
	uint64_t cpus[2] = {0};

	if (listening && server)
		return fail_usage("give --listen on one host and --connect on the other, not both");
	if (size_list) {
		plan.size_count = parse_list(size_list, plan.sizes, PLAN_SIZES_MAX, LARGEST_SIZE);
		if (!plan.size_count)
			return fail_usage("--sizes takes up to %d sizes of at most 64G, such as "
					  "8,1K,4M, not '%s'",
					  PLAN_SIZES_MAX, size_list);
	}
	if (cpu_list && parse_list(cpu_list, cpus, 2, CPU_SETSIZE - 1) != 2)
		return fail_usage("--cpus takes two CPU numbers, such as 0,1, not '%s'", cpu_list);
	if (count_packets)
		plan.settings.count_packets = two_hosts ? packets_sent_and_received : packets_sent;
	if ((count_packets && !packets_sent(&(uint64_t){0})) || !meet(&oob))
		return STATUS_FAILURE;
	if (two_hosts && !plan.address)
		plan.address = oob.local;
	plan.report = as_json ? report_json : report_row;

	bool good = trial_pin(cpu_list ? cpus : NULL, !oob.leader) && plan_run(&plan, &oob);

	return oob_close(&oob) && good ? STATUS_SUCCESS : STATUS_FAILURE;
}

#define OPTION(long_name, short_name, type, variable, ...)                          \
	{                                                                           \
		.name = (long_name), .letter = (short_name), .kind = OPTION_##type, \
		.value = &(variable), .argument = __VA_ARGS__                       \
	}

static const struct command_option options[] = {
	OPTION("provider", 'p', TEXT, plan.provider, "NAME", "the provider to measure (weft)"),
	OPTION("tests", 0, CHOICES, plan.tests, PLAN_TESTS, "what to measure (all)"),
	OPTION("sizes", 's', TEXT, size_list, "LIST", "message sizes, such as 8,1K,4M"),
	OPTION("regions", 0, CHOICES, plan.regions, PLAN_REGIONS,
	       "region modes for one-sided tests (both)"),
	OPTION("buffers", 0, CHOICE, plan.settings.buffers, BUFFER_USES,
	       "what happens to buffers between tagged messages (reused)"),
	OPTION("descriptors", 0, CHOICE, plan.descriptors, DESCRIPTOR_USES,
	       "when local buffers are registered (needed)"),
	OPTION("idle-peers", 0, NUMBER, plan.idle_peers, "N",
	       "connect each side to N more peers first", .most = 4096),
	OPTION("time", 0, DURATION, plan.settings.duration, "TIME",
	       "how long to measure each row (200ms)", .least = MICROSECOND, .most = 3600 * SECOND),
	OPTION("count", 'n', NUMBER, plan.settings.rounds, "N",
	       "measure N round trips, windows or operations instead", .least = 1,
	       .most = UINT32_MAX),
	OPTION("packets", 0, FLAG, count_packets, NULL, "count the packets of the RDMA ports too"),
	OPTION("cpus", 0, TEXT, cpu_list, "A,B", "where the two sides run (the first two allowed)"),
	OPTION("address", 0, TEXT, plan.address, "ADDRESS", "the local address to use"),
	OPTION("listen", 0, FLAG, listening, NULL, "wait for the other host"),
	OPTION("connect", 0, TEXT, server, "HOST", "measure against a host that listens"),
	OPTION("port", 0, NUMBER, port, "PORT", "the TCP port where the hosts meet (47591)",
	       .most = UINT16_MAX),
	OPTION("timeout", 0, DURATION, timeout, "TIME", "how long to wait for a listener (30s)"),
	OPTION("json", 0, FLAG, as_json, NULL, "print a JSON object for each row"),
	{0},
};

const struct command bench_command = {
	.name = "bench",
	.summary = "measure the latency, message rate and bandwidth of any provider",
	.details = "Tests:\n"
		   "  latency          half a round trip of tagged messages\n"
		   "  rate, bandwidth  windows of 64 tagged messages and one reply\n"
		   "  write            one delivery-complete write at a time\n"
		   "  read, fetch-add  one at a time\n"
		   "  write-rate       windows of 64 transmit-complete writes\n"
		   "  first-write      register a region, pass its key, write once and close it\n"
		   "  first-read       the same with a read\n"
		   "  first-message    the first round trip between two new endpoints\n"
		   "  new-peer         the same, when each already has another peer\n"
		   "\n"
		   "Between two hosts, give both the same options, and add --listen on one and\n"
		   "--connect HOST on the other, which prints the results.\n",
	.options = options,
	.run = bench_run,
};
