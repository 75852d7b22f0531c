/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Checks that messages pass to another host: as a job's would, and then on each path alone. */
#include <arpa/inet.h>
#include <errno.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "base/address.h"
#include "base/clock.h"
#include "base/settings.h"
#include "weft/doctor/checks.h"
#include "weft/doctor/conversation.h"
#include "weft/doctor/finding.h"
#include "weft/doctor/meeting.h"
#include "weft/output.h"

#define TOPIC "paths"
#define RAILS_MAX 32
/* Of a check's time, so that a silent path is reported as that. */
#define SILENCE_SHARE 4

#define SAME_KEY "give both sides the same FI_WEFT_AUTH_KEY"
#define TCP_PORTS "let a firewall pass TCP ports 10240 to 32767"

/* What the hosts tell each other. */
struct host {
	uint8_t tcp;
	uint8_t rail_count;
	char met_on[INET6_ADDRSTRLEN];
	struct rdma_port rails[RAILS_MAX];
};

/* A meeting's work, whose argument is the only interface to use, or NULL. */
static bool exchange(struct meeting *meeting, struct oob *oob)
{
	char *patience =
		format_text("%" PRIu64 "ms", meeting->timeout / SILENCE_SHARE / MILLISECOND + 1);

	if (meeting->links)
		setenv("FI_WEFT_TIMEOUT", patience, 1);
	free(patience);
	if (meeting->argument)
		setenv("FI_WEFT_DEVICES", meeting->argument, 1);
	return messages_exchange(meeting, oob);
}

static void check_meeting(struct meeting meeting, const char *topic, const char *where,
			  enum finding_level level, const char *remedy)
{
	struct errand errand;

	if (!messages_check(meeting, topic, where, &errand))
		finding(level, topic, strstr(errand.said, strerror(EACCES)) ? SAME_KEY : remedy,
			"%s: %s", where, errand.said);
}

static struct address address_of(const struct rdma_port *rail)
{
	struct address address = {.family = strchr(rail->address, ':') ? AF_INET6 : AF_INET};

	inet_pton(address.family, rail->address, address.ip);
	return address;
}

static bool are_neighbours(const struct rdma_port *a, const struct rdma_port *b)
{
	struct address one = address_of(a);
	struct address other = address_of(b);

	return address_same_subnet(&one, &other, max_size(a->prefix_length, b->prefix_length));
}

static bool has_neighbour(const struct rdma_port *rail, const struct host *other)
{
	for (size_t i = 0; i < other->rail_count; i++)
		if (are_neighbours(rail, &other->rails[i]))
			return true;
	return false;
}

/* Two rails that both lack a neighbour may meet through routers. */
static bool may_meet(const struct rdma_port *rail, const struct host *own,
		     const struct rdma_port *candidate, const struct host *other)
{
	return are_neighbours(rail, candidate) ||
	       (address_of(rail).family == address_of(candidate).family &&
		!has_neighbour(rail, other) && !has_neighbour(candidate, own));
}

static void check_rail(struct meeting meeting, const struct rdma_port *own,
		       const struct rdma_port *other)
{
	char *where = format_text("%s to %s", own->name, other->address);
	char *remedy = format_text(
		"check the cables, and that 'ping -I %s %s' is answered; %s", own->interface,
		other->address,
		own->infiniband ? "put both ports in one partition"
				: "let a firewall pass UDP port 4791 for RoCE, and give both ports "
				  "and the switches one MTU");

	meeting.links = "verbs";
	meeting.address = own->address;
	meeting.argument = own->interface;
	check_meeting(meeting, TOPIC, where, FINDING_PROBLEM, remedy);
	free(where);
	free(remedy);
}

/* Each rail is in a test, with the least used one that it may meet. Both hosts take the same steps.
 */
static void check_rails(struct meeting meeting, const struct host hosts[2])
{
	unsigned int uses[2][RAILS_MAX] = {{0}};

	for (int turn = 0; turn < 2; turn++) {
		int side = turn ^ !meeting.control->leader;
		const struct host *other = &hosts[!side];

		for (int i = 0; i < hosts[side].rail_count; i++) {
			const struct rdma_port *rail = &hosts[side].rails[i];
			int best = -1;

			if (uses[side][i])
				continue;
			for (int k = 0; k < other->rail_count; k++)
				if (may_meet(rail, &hosts[side], &other->rails[k], other) &&
				    (best < 0 || uses[!side][k] < uses[!side][best]))
					best = k;
			if (best < 0) {
				finding(FINDING_NOTE, TOPIC,
					"to use it, give both hosts an RDMA port on that subnet",
					"%s%s (%s) has no partner on %s host",
					side ? "the other host's " : "", rail->name, rail->address,
					side ? "this" : "the other");
				continue;
			}
			uses[!side][best]++;
			check_rail(meeting, &hosts[0].rails[side ? best : i],
				   &hosts[1].rails[side ? i : best]);
		}
	}
}

static void check_tcp(struct meeting meeting, const struct host hosts[2], bool rdma)
{
	char *where = format_text("TCP to %s", hosts[1].met_on);

	meeting.links = "tcp";
	meeting.address = hosts[0].met_on;
	if (hosts[0].tcp && hosts[1].tcp)
		check_meeting(meeting, TOPIC, where, rdma ? FINDING_WARNING : FINDING_PROBLEM,
			      rdma ? TCP_PORTS ", so that a job survives the loss of all its rails"
				   : TCP_PORTS);
	else
		finding(FINDING_NOTE, TOPIC, "add tcp to FI_WEFT_LINKS, or unset that",
			"%s is not tested: %s host does not allow it", where,
			hosts[0].tcp ? "the other" : "this");
	free(where);
}

#define terminate(text) ((text)[sizeof(text) - 1] = 0)

static bool introduce(struct oob *control, const struct rdma_ports *ports, struct host hosts[2])
{
	struct host *other = &hosts[1];

	memset(hosts, 0, sizeof(*hosts));
	hosts->tcp = !!(settings.links & (SETTING_LINK_TCP | SETTING_LINK_KEYED_TCP));
	memcpy(hosts->met_on, control->local, sizeof(hosts->met_on));
	for (size_t i = 0; i < min_size(ports->count, RAILS_MAX); i++)
		if (settings.links & SETTING_LINK_VERBS)
			hosts->rails[hosts->rail_count++] = ports->items[i];
	if (!conversation_greet(control, "weft doctor paths") ||
	    !oob_swap(control, hosts, other, sizeof(*other)) || other->rail_count > RAILS_MAX)
		return false;
	terminate(other->met_on);
	for (struct rdma_port *rail = other->rails; rail < other->rails + other->rail_count;
	     rail++) {
		terminate(rail->name);
		terminate(rail->address);
		rail->prefix_length = min_size(rail->prefix_length, 128);
	}
	return true;
}

void check_pair(struct meeting meeting, const struct rdma_ports *ports)
{
	struct host hosts[2];

	if (!introduce(meeting.control, ports, hosts)) {
		finding(FINDING_PROBLEM, "messages", "run one release of weft doctor on both hosts",
			"the other side does not answer as weft doctor does");
		return;
	}

	bool rdma = hosts[0].rail_count && hosts[1].rail_count;

	meeting.work = exchange;
	check_meeting(meeting, "messages", "the other side", FINDING_PROBLEM,
		      rdma ? "give each side an --address on a path that works, and " SAME_KEY
			   : SAME_KEY ", which TCP needs by default; " TCP_PORTS);
	check_rails(meeting, hosts);
	check_tcp(meeting, hosts, rdma);
}
