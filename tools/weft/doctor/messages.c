/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Checks that messages pass on each link, and to another host. */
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
#define TIMED_ROUNDS 20

struct exchange {
	struct oob *oob;   /* NULL for two processes of this host */
	const char *links; /* for FI_WEFT_LINKS, or NULL */
	const char *address;
	enum fi_weft_link link_used;
	uint64_t round_trip; /* the shortest */
};

static bool converse(struct conversation *conversation, void *state)
{
	struct exchange *exchange = state;

	if (!conversation_pass_all_sizes(conversation))
		return false;
	for (int i = 0; i < TIMED_ROUNDS; i++) {
		uint64_t start = clock_now();

		if (!conversation_pass(conversation, sizeof(uint64_t)))
			return false;
		if (conversation->tester.oob->leader || exchange->oob)
			exchange->round_trip = min_size(exchange->round_trip, clock_now() - start);
	}
	exchange->link_used = conversation_facts(conversation).link;
	return true;
}

static bool take_side(struct exchange *exchange, struct oob *oob)
{
	return conversation_run((struct tester_wish){.address = exchange->address}, oob, converse,
				exchange);
}

static bool run_exchange(void *state)
{
	struct exchange *exchange = state;
	struct oob forked;

	unsetenv("FI_WEFT_TRACE");
	if (exchange->links)
		setenv("FI_WEFT_LINKS", exchange->links, 1);
	if (exchange->oob)
		return conversation_greet(exchange->oob, "weft doctor") &&
		       take_side(exchange, exchange->oob);
	if (!oob_fork(&forked))
		return false;

	bool good = take_side(exchange, &forked);

	return oob_close(&forked) && good;
}

static void check_exchange(struct exchange exchange, const char *where, const char *remedy,
			   uint64_t timeout)
{
	struct errand errand = {run_exchange, &exchange, sizeof(exchange), .timeout = timeout};

	exchange.round_trip = CLOCK_NEVER;
	if (errand_run(&errand))
		finding_ok(TOPIC, "%s: 8 B to 1 MiB arrive intact over %s; best round trip %.1f us",
			   where, trace_link_name(exchange.link_used),
			   (double)exchange.round_trip / MICROSECOND);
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

void check_pair(struct oob *oob, const char *address, bool rdma, uint64_t timeout)
{
	check_exchange(
		(struct exchange){.oob = oob, .address = address}, "the other side",
		rdma ? "give each side an --address on the same RDMA network, and the same "
		       "FI_WEFT_AUTH_KEY; let a firewall pass UDP port 4791 for RoCE"
		     : "give both sides the same FI_WEFT_AUTH_KEY, which TCP needs by default; "
		       "let a firewall pass TCP ports 10240 to 32767",
		timeout);
}
