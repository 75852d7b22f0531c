/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * Clients pick among fi_getinfo()'s answers by a host's name, a rank or a CPU's number, and not by
 * their order. So a network that would be a bad pick must not be among them.
 */
#include "api/network_choice.h"

#include <linux/rtnetlink.h>
#include <sched.h>
#include <unistd.h>

#include "base/interface_list.h"
#include "base/log.h"
#include "base/settings.h"

static bool devices_are_named(void)
{
	return interface_list_includes(settings.devices);
}

bool network_is_allowed(const struct network *network)
{
	return address_is_loopback(&network->address) ||
	       interface_is_allowed(settings.devices, network->domain,
				    network->rdma ? network->adapter.name : NULL,
				    network->adapter.port);
}

/* Lower is better, here and in the next three. */
static int rank_address(const struct address *address)
{
	return 4 * address_is_loopback(address) + 2 * address_is_link_local(address) +
	       (address->family == AF_INET6);
}

static int compare_quality(const struct network *a, const struct network *b)
{
	if (a->rdma != b->rdma)
		return a->rdma ? -1 : 1;
	if (a->adapter.speed != b->adapter.speed)
		return a->adapter.speed > b->adapter.speed ? -1 : 1;
	if (a->adapter.infiniband != b->adapter.infiniband)
		return a->adapter.infiniband ? -1 : 1;
	return rank_address(&a->address) - rank_address(&b->address);
}

/* The same for every thread, and on hosts that are built alike. */
static int compare_anywhere(const struct network *a, const struct network *b)
{
	int order = compare_quality(a, b);

	return order ? order : strverscmp(a->adapter.name, b->adapter.name);
}

static int compare_here(const struct network *a, const struct network *b, int node)
{
	int farther = (a->adapter.numa_node != node) - (b->adapter.numa_node != node);

	return farther && !compare_quality(a, b) ? farther : compare_anywhere(a, b);
}

/* Equal ones keep the kernel's order, which qsort() would not promise. */
void networks_rank(struct network *networks, size_t count)
{
	unsigned int node = 0;

	getcpu(NULL, &node);
	for (size_t i = 1; i < count; i++) {
		struct network network = networks[i];
		size_t place = i;

		for (; place && compare_here(&networks[place - 1], &network, (int)node) > 0;
		     place--)
			networks[place] = networks[place - 1];
		networks[place] = network;
	}
}

static void add_attribute(struct nlmsghdr *message, uint16_t type, const void *value, size_t length)
{
	struct rtattr *attribute = (void *)((char *)message + message->nlmsg_len);

	*attribute = (struct rtattr){RTA_LENGTH(length), type};
	memcpy(RTA_DATA(attribute), value, length);
	message->nlmsg_len += RTA_SPACE(length);
}

/*
 * Whether the kernel has a router for packets from one network's port to the other's subnet.
 * Without one it would take any address to be on the port's own wire. Sends nothing.
 */
static bool is_routed(const struct network *from, const struct network *to)
{
	size_t size =
		to->address.family == AF_INET ? sizeof(struct in_addr) : sizeof(to->address.ip);
	struct address neighbour = to->address;
	uint32_t interface = if_nametoindex(from->domain);
	struct {
		struct nlmsghdr header;
		struct rtmsg route;
		char attributes[1024];
	} message = {
		{NLMSG_LENGTH(sizeof(struct rtmsg)), RTM_GETROUTE, .nlmsg_flags = NLM_F_REQUEST},
		.route = {to->address.family, 8 * size, .rtm_src_len = 8 * size}};
	int fd = socket(AF_NETLINK, SOCK_RAW | SOCK_CLOEXEC, NETLINK_ROUTE);

	if (fd < 0)
		return false;
	neighbour.ip[size - 1] ^= 1;
	add_attribute(&message.header, RTA_DST, neighbour.ip, size);
	add_attribute(&message.header, RTA_SRC, from->address.ip, size);
	add_attribute(&message.header, RTA_OIF, &interface, sizeof(interface));

	bool answered = send(fd, &message, message.header.nlmsg_len, 0) > 0 &&
			recv(fd, &message, sizeof(message), 0) > 0 &&
			message.header.nlmsg_type == RTM_NEWROUTE;
	long left =
		answered ? (long)min_size(RTM_PAYLOAD(&message.header), sizeof(message.attributes))
			 : 0;

	close(fd);
	for (struct rtattr *at = RTM_RTA(&message.route); RTA_OK(at, left); at = RTA_NEXT(at, left))
		if (at->rta_type == RTA_GATEWAY || at->rta_type == RTA_VIA)
			return true;
	return false;
}

/* Ranks that are spread over ports must still reach each other. */
static bool reaches(const struct network *network, const struct network *best)
{
	if (network->adapter.infiniband != best->adapter.infiniband ||
	    address_is_link_local(&network->address) || address_is_link_local(&best->address))
		return false;
	return !strcmp(network->fabric, best->fabric) ||
	       (is_routed(network, best) && is_routed(best, network));
}

static bool is_alternative(const struct network *network, const struct network *best)
{
	if (network->rdma != best->rdma || network->address.family != best->address.family ||
	    address_is_loopback(&network->address))
		return false;
	return !network->rdma || devices_are_named() ||
	       (2 * network->adapter.speed > best->adapter.speed && reaches(network, best));
}

static bool share_port(const struct network *a, const struct network *b)
{
	if (!a->rdma || !b->rdma)
		return !strcmp(a->domain, b->domain);
	return !strcmp(a->adapter.name, b->adapter.name) && a->adapter.port == b->adapter.port;
}

size_t networks_shortlist(struct network *networks, size_t count)
{
	static atomic_bool warned;
	struct network best = networks[0];
	size_t kept = 0;

	for (size_t i = 1; i < count; i++)
		if (compare_anywhere(&networks[i], &best) < 0)
			best = networks[i];
	if (devices_are_named() && address_is_loopback(&best.address) &&
	    !interface_is_allowed(settings.devices, best.domain, NULL, 0) &&
	    !atomic_exchange(&warned, true))
		log_alert("FI_WEFT_DEVICES=\"%.64s\" names nothing that is up and has an address: "
			  "only this host can be reached",
			  settings.devices);
	for (size_t i = 0; i < count; i++) {
		bool keep = address_equal(&networks[i].address, &best.address) ||
			    is_alternative(&networks[i], &best);

		for (size_t earlier = 0; keep && earlier < kept; earlier++)
			keep = !share_port(&networks[earlier], &networks[i]);
		if (keep)
			networks[kept++] = networks[i];
	}
	return kept;
}

size_t networks_beside(struct network *networks, size_t count, const struct network *own)
{
	size_t kept = 0;
	size_t rails = 1;

	for (size_t i = 0; i < count && kept - (rails - 1) < INTERFACES_MAX - LINK_RAILS_MAX; i++) {
		const struct network *network = &networks[i];
		bool keep = !address_is_loopback(&network->address) && !share_port(network, own) &&
			    !address_same_ip(&network->address, &own->address) &&
			    (!network->rdma || rails < LINK_RAILS_MAX);

		for (size_t earlier = 0; keep && earlier < kept; earlier++)
			keep = !share_port(&networks[earlier], network);
		if (keep) {
			rails += network->rdma;
			networks[kept++] = *network;
		}
	}
	return kept;
}
