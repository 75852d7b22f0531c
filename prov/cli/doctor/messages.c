/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Passes real messages through the provider, and checks every byte. */
#include <stdlib.h>

#include <rdma/fi_ext_weft.h>

#include "base/clock.h"
#include "base/settings.h"
#include "cli/doctor/checks.h"
#include "cli/doctor/errand.h"
#include "cli/doctor/finding.h"
#include "cli/output.h"
#include "cli/station.h"
#include "trace/schema.h"

#define TOPIC "messages"
#define LARGEST (1 * MIB)
#define TIMED_ROUNDS 20

struct exchange {
	struct rendezvous *rendezvous; /* NULL for two processes of this host */
	const char *links;	       /* for FI_WEFT_LINKS, or NULL */
	const char *address;
	enum fi_weft_link link_used;
	uint64_t round_trip; /* the shortest */
};

struct side {
	struct station station;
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
	struct station *station = &side->station;
	bool leader = station->rendezvous->leader;
	size_t words = size / sizeof(uint64_t);

	side->round++;
	for (size_t i = 0; i < words; i++)
		side->outgoing[i] = pattern(side->round, leader, i);
	station_receive(station, side->incoming, size, NULL, side->round);
	if (!leader && !station_wait(station))
		return false;
	station_send(station, side->outgoing, size, NULL, side->round);
	if (!station_wait(station))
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
		if (side->station.rendezvous->leader || exchange->rendezvous)
			exchange->round_trip = min_size(exchange->round_trip, clock_now() - start);
	}
	if (!fi_open_ops(&side->station.endpoint->fid, FI_WEFT_STATISTICS_OPS, 0,
			 (void **)&statistics, NULL))
		statistics->read(note_link, exchange);
	side->station.rendezvous->idle = station_idle;
	side->station.rendezvous->idle_argument = &side->station;
	return rendezvous_barrier(side->station.rendezvous);
}

static bool take_side(struct exchange *exchange, struct rendezvous *rendezvous)
{
	struct station_wish wish = {.provider = "weft", .address = exchange->address};
	struct fi_info *info;
	int error = station_find(&wish, &info);

	if (error)
		return refuse("weft offers no endpoint: %s", fi_strerror(-error));

	struct side side = {.outgoing = allocate(1, LARGEST), .incoming = allocate(1, LARGEST)};
	bool good = station_open(&side.station, info, rendezvous) && station_meet(&side.station) &&
		    converse(&side, exchange);

	station_close(&side.station);
	fi_freeinfo(info);
	free(side.outgoing);
	free(side.incoming);
	return good;
}

static bool greet(struct rendezvous *rendezvous)
{
	static const char ours[32] = "weft doctor 1";
	char theirs[sizeof(ours)];

	return rendezvous_swap(rendezvous, ours, theirs, sizeof(ours)) &&
	       (!memcmp(ours, theirs, sizeof(ours)) ||
		refuse("the other side is not this version of weft doctor"));
}

static bool run_exchange(void *state)
{
	struct exchange *exchange = state;
	struct rendezvous forked;

	unsetenv("FI_WEFT_TRACE");
	if (exchange->links)
		setenv("FI_WEFT_LINKS", exchange->links, 1);
	if (exchange->rendezvous)
		return greet(exchange->rendezvous) && take_side(exchange, exchange->rendezvous);
	if (!rendezvous_fork(&forked))
		return false;

	bool good = take_side(exchange, &forked);

	return rendezvous_close(&forked) && good;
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
	else if (!ports->count)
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

void check_pair(struct rendezvous *rendezvous, const char *address, uint64_t timeout)
{
	check_exchange((struct exchange){.rendezvous = rendezvous, .address = address},
		       "the other side",
		       "give each side an --address on the same RDMA network, and the same "
		       "FI_WEFT_AUTH_KEY; let a firewall pass UDP port 4791 for RoCE",
		       timeout);
}
