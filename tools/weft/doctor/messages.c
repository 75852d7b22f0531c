/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Checks that messages pass between two processes of this host, on each link. */
#include <stdlib.h>

#include "base/clock.h"
#include "base/settings.h"
#include "trace/schema.h"
#include "weft/doctor/checks.h"
#include "weft/doctor/conversation.h"
#include "weft/doctor/errand.h"
#include "weft/doctor/finding.h"
#include "weft/output.h"

#define TOPIC "messages"

struct exchange {
	const char *links; /* for FI_WEFT_LINKS */
	const char *address;
	struct conversation_probe probe;
};

static bool converse(struct conversation *conversation, void *state)
{
	struct exchange *exchange = state;
	struct conversation_probe ignored;

	return conversation_probe(conversation,
				  conversation->tester.oob->leader ? &exchange->probe : &ignored);
}

static bool run_exchange(void *state)
{
	struct exchange *exchange = state;
	struct oob forked;

	unsetenv("FI_WEFT_TRACE");
	setenv("FI_WEFT_LINKS", exchange->links, 1);
	if (!oob_fork(&forked))
		return false;

	bool good = conversation_run((struct tester_wish){.address = exchange->address}, &forked,
				     converse, exchange);

	return oob_close(&forked) && good;
}

void report_messages(const char *topic, const char *where, enum fi_weft_link link,
		     double round_trip)
{
	finding_ok(topic, "%s: 8 B to 1 MiB arrive intact over %s; best round trip %.1f us", where,
		   trace_link_name(link), round_trip / MICROSECOND);
}

static void check_exchange(struct exchange exchange, const char *where, const char *remedy,
			   uint64_t timeout)
{
	struct errand errand = {run_exchange, &exchange, sizeof(exchange), .timeout = timeout};

	if (errand_run(&errand))
		report_messages(TOPIC, where, exchange.probe.link,
				(double)exchange.probe.round_trip);
	else
		finding(FINDING_PROBLEM, TOPIC, remedy, "%s: %s", where, errand.said);
}

void check_links(const struct rdma_ports *ports, uint64_t timeout)
{
	if (settings.links & SETTING_LINK_SHM)
		check_exchange((struct exchange){.links = "shm"}, "shared memory",
			       "allow memfd_create and Unix sockets; FI_LOG_LEVEL=warn shows more",
			       timeout);
	else if (settings.links == SETTING_LINK_VERBS && !ports->count)
		finding(FINDING_PROBLEM, TOPIC, "unset FI_WEFT_LINKS",
			"FI_WEFT_LINKS allows only verbs, and no RDMA port is usable");
	for (size_t i = 0; i < ports->count && settings.links & SETTING_LINK_VERBS; i++)
		check_exchange(
			(struct exchange){.links = "verbs", .address = ports->items[i].address},
			ports->items[i].name,
			"install the device's user-space driver (ibverbs-providers) and check the "
			"memlock limit; FI_LOG_LEVEL=warn shows more",
			timeout);
}
