/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Passes real messages through the provider, and checks every byte. */
#include <stdlib.h>

#include <rdma/fi_ext_weft.h>

#include "base/clock.h"
#include "base/settings.h"
#include "trace/schema.h"
#include "weft/doctor/checks.h"
#include "weft/doctor/errand.h"
#include "weft/doctor/finding.h"
#include "weft/output.h"
#include "weft/tester.h"

#define TOPIC "messages"
#define LARGEST (1 * MIB)
#define TIMED_ROUNDS 20

struct exchange {
	struct oob *oob;   /* NULL for two processes of this host */
	const char *links; /* for FI_WEFT_LINKS, or NULL */
	const char *address;
	enum fi_weft_link link_used;
	uint64_t round_trip; /* the shortest */
};

struct side {
	struct tester tester;
	uint64_t *outgoing;
	uint64_t *incoming;
	uint64_t round;
};

static uint64_t pattern(uint64_t round, bool leader, size_t position)
{
	return hash_mix(round << 32 | position << 1 | leader);
}

static bool pass_round(struct side *side, size_t size)
{
	struct tester *tester = &side->tester;
	bool leader = tester->oob->leader;
	size_t words = size / sizeof(uint64_t);

	side->round++;
	for (size_t i = 0; i < words; i++)
		side->outgoing[i] = pattern(side->round, leader, i);
	tester_receive(tester, side->incoming, size, NULL, side->round);
	if (!leader && !tester_wait(tester))
		return false;
	tester_send(tester, side->outgoing, size, NULL, side->round);
	if (!tester_wait(tester))
		return false;
	for (size_t i = 0; i < words; i++)
		if (side->incoming[i] != pattern(side->round, !leader, i))
			return refuse("a message of %zu bytes arrived changed", size);
	return true;
}

static void note_link(const struct fi_weft_statistics *row, void *state)
{
	struct exchange *exchange = state;

	if (row->peer_name && row->link)
		exchange->link_used = row->link;
}

static bool converse(struct side *side, struct exchange *exchange)
{
	static const size_t sizes[] = {8, 4 * KIB, 64 * KIB, LARGEST};
	struct fi_weft_statistics_ops *statistics;

	for (size_t i = 0; i < ARRAY_SIZE(sizes); i++)
		if (!pass_round(side, sizes[i]))
			return false;
	for (int i = 0; i < TIMED_ROUNDS; i++) {
		uint64_t start = clock_now();

		if (!pass_round(side, sizes[0]))
			return false;
		if (side->tester.oob->leader || exchange->oob)
			exchange->round_trip = min_size(exchange->round_trip, clock_now() - start);
	}
	if (!fi_open_ops(&side->tester.endpoint->fid, FI_WEFT_STATISTICS_OPS, 0,
			 (void **)&statistics, NULL))
		statistics->read(note_link, exchange);
	side->tester.oob->idle = tester_idle;
	side->tester.oob->idle_argument = &side->tester;
	return oob_barrier(side->tester.oob);
}

static bool take_side(struct exchange *exchange, struct oob *oob)
{
	struct tester_wish wish = {.provider = "weft", .address = exchange->address};
	struct fi_info *info;
	int error = tester_find(&wish, &info);

	if (error)
		return refuse("weft offers no endpoint: %s", fi_strerror(-error));

	struct side side = {.outgoing = allocate(1, LARGEST), .incoming = allocate(1, LARGEST)};
	bool good = tester_open(&side.tester, info, oob) && tester_meet(&side.tester) &&
		    converse(&side, exchange);

	tester_close(&side.tester);
	fi_freeinfo(info);
	free(side.outgoing);
	free(side.incoming);
	return good;
}

static bool greet(struct oob *oob)
{
	static const char ours[32] = "weft doctor 1";
	char theirs[sizeof(ours)];

	return oob_swap(oob, ours, theirs, sizeof(ours)) &&
	       (!memcmp(ours, theirs, sizeof(ours)) ||
		refuse("the other side is not this version of weft doctor"));
}

static bool run_exchange(void *state)
{
	struct exchange *exchange = state;
	struct oob forked;

	unsetenv("FI_WEFT_TRACE");
	if (exchange->links)
		setenv("FI_WEFT_LINKS", exchange->links, 1);
	if (exchange->oob)
		return greet(exchange->oob) && take_side(exchange, exchange->oob);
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
