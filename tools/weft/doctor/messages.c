/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Checks that messages pass between two processes of this host, on each link. */
#include "base/clock.h"
#include "base/settings.h"
#include "trace/schema.h"
#include "weft/doctor/checks.h"
#include "weft/doctor/conversation.h"
#include "weft/doctor/finding.h"

#define TOPIC "messages"

enum {
	FIGURE_LINK,
	FIGURE_ROUND_TRIP
};

/* On one host both sides share the meeting, so only the leader writes to it. */
static bool converse(struct conversation *conversation, void *meeting)
{
	double *figures = ((struct meeting *)meeting)->figures;
	struct conversation_probe probe;

	if (!conversation_probe(conversation, &probe))
		return false;
	if (conversation->tester.oob->leader) {
		figures[FIGURE_LINK] = probe.link;
		figures[FIGURE_ROUND_TRIP] = (double)probe.round_trip;
	}
	return true;
}

bool messages_exchange(struct meeting *meeting, struct oob *oob)
{
	return conversation_run((struct tester_wish){.address = meeting->address}, oob, converse,
				meeting);
}

bool messages_check(struct meeting meeting, const char *topic, const char *where,
		    struct errand *errand)
{
	const double *figures = meeting.figures;
	/* The figures are the other host's, on the side that listens. */
	bool good = meeting_run(&meeting, errand) && figures[FIGURE_LINK] >= 0 &&
		    figures[FIGURE_LINK] <= FI_WEFT_LINK_TCP;

	if (good)
		finding_ok(topic, "%s: 8 B to 1 MiB arrive intact over %s; best round trip %.1f us",
			   where, trace_link_name((unsigned int)figures[FIGURE_LINK]),
			   figures[FIGURE_ROUND_TRIP] / MICROSECOND);
	return good;
}

static void check_link(struct meeting meeting, const char *where, const char *remedy,
		       uint64_t timeout)
{
	struct errand errand;

	meeting.work = messages_exchange;
	meeting.timeout = timeout;
	if (!messages_check(meeting, TOPIC, where, &errand))
		finding(FINDING_PROBLEM, TOPIC, remedy, "%s: %s", where, errand.said);
}

void check_links(const struct rdma_ports *ports, uint64_t timeout)
{
	if (settings.links & SETTING_LINK_SHM)
		check_link((struct meeting){.links = "shm"}, "shared memory",
			   "allow memfd_create and Unix sockets; FI_LOG_LEVEL=warn shows more",
			   timeout);
	else if (settings.links == SETTING_LINK_VERBS && !ports->count)
		finding(FINDING_PROBLEM, TOPIC, "unset FI_WEFT_LINKS",
			"FI_WEFT_LINKS allows only verbs, and no RDMA port is usable");
	for (size_t i = 0; i < ports->count && settings.links & SETTING_LINK_VERBS; i++)
		check_link(
			(struct meeting){.links = "verbs", .address = ports->items[i].address},
			ports->items[i].name,
			"install the device's user-space driver (ibverbs-providers) and check the "
			"memlock limit; FI_LOG_LEVEL=warn shows more",
			timeout);
}
