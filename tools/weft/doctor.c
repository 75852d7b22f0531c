/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* weft doctor: finds out why weft does not work on a host, or why it is slow. */
#include <stdlib.h>

#include "base/clock.h"
#include "base/settings.h"
#include "weft/doctor/checks.h"
#include "weft/doctor/finding.h"
#include "weft/output.h"

#define DEFAULT_PORT 47592

static const char *address;
static uint64_t port = DEFAULT_PORT;
static uint64_t timeout = 60 * SECOND;
static bool listening;
static bool as_json;

/* The hosts may have met on a network without RDMA. With NULL, the provider chooses. */
static const char *choose_address(const struct oob *oob, const struct rdma_ports *ports)
{
	if (address)
		return address;
	for (size_t i = 0; i < ports->count; i++)
		if (!strcmp(ports->items[i].address, oob->local))
			return oob->local;
	return ports->count ? NULL : oob->local;
}

static void check_other_host(const char *host, const struct rdma_ports *ports)
{
	struct oob oob;

	if (host ? oob_connect(&oob, host, (uint16_t)port, clock_now() + timeout)
		 : oob_listen(&oob, address, (uint16_t)port)) {
		check_pair((struct meeting){.control = &oob,
					    .host = host,
					    .port = host ? (uint16_t)port : oob_port(&oob),
					    .address = choose_address(&oob, ports),
					    .timeout = timeout},
			   ports);
		oob_close(&oob);
	} else if (host) {
		finding(FINDING_PROBLEM, "messages",
			"run 'weft doctor --listen' there, and let a firewall pass that port",
			"cannot reach %s on TCP port %u", host, (unsigned int)port);
	} else {
		finding(FINDING_PROBLEM, "messages", "choose another --port or --address",
			"cannot listen on TCP port %u", (unsigned int)port);
	}
}

bool check_host(struct rdma_ports *ports, uint64_t limit)
{
	bool loads = check_provider(limit);

	check_settings();
	*ports = check_devices();

	bool rdma = ports->count && settings.links & SETTING_LINK_VERBS;

	check_exposure(rdma);
	check_limits(rdma);
	check_permissions(rdma, limit);
	return loads;
}

static int doctor(int count, char **hosts)
{
	if (count + listening > 1)
		return fail_usage("give one host, or --listen");
	if (!count && !listening && (address || port != DEFAULT_PORT))
		return fail_usage("--address and --port need a host, or --listen");
	findings_open(as_json, NULL);

	struct rdma_ports ports;
	bool loads = check_host(&ports, timeout);

	if (loads)
		check_links(&ports, timeout);
	if (loads && (count || listening))
		check_other_host(hosts[0], &ports);
	free(ports.items);
	return findings_close();
}

static const struct command_option options[] = {
	{"listen", 0, OPTION_FLAG, &listening, .help = "then wait for another host to connect"},
	{"address", 0, OPTION_TEXT, &address, "ADDRESS",
	 .help = "the local address to use with the other host"},
	{"port", 0, OPTION_NUMBER, &port, "PORT", "the TCP port where the hosts meet (47592)",
	 .most = UINT16_MAX},
	{"timeout", 0, OPTION_DURATION, &timeout, "TIME", "how long each check may take (60s)",
	 MILLISECOND, 86400 * SECOND},
	{"json", 0, OPTION_FLAG, &as_json, .help = "write the findings as JSON"},
	{0},
};

const struct command doctor_command = {
	.name = "doctor",
	.summary = "find out why weft does not work, or why it is slow",
	.operands = "[HOST]",
	.details = "The exit status is 1 if there is a problem; warnings and notes leave it 0.\n"
		   "To test a pair of hosts, run 'weft doctor --listen' on one, and\n"
		   "'weft doctor HOST' on the other. That tests each rail, and TCP.",
	.options = options,
	.run = doctor,
};
