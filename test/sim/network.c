/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* The hosts' interfaces: 10.SUBNET.INTERFACE.HOST, with the rails first. */
#include "scripted.h"

#define MANAGEMENT_SUBNET 9

/* Both hosts may have it, last. It leads nowhere. */
static const struct address bridge = {{10, 8, 0, 0}, 0, AF_INET};

bool network_is_bridge(const struct address *address)
{
	return address_same_ip(address, &bridge);
}

void network_draw(void)
{
	script.one_subnet = one_in(2);
	script.bridges = one_in(4);
	for (int i = 0; i < SIDES; i++) {
		struct side *side = &script.sides[i];

		side->rails = 1 + draw(SIM_RAILS);
		side->interfaces = side->rails + one_in(2);
	}
}

static uint8_t subnet_of(int side, int interface)
{
	if (interface == (int)script.sides[side].rails)
		return MANAGEMENT_SUBNET;
	return script.one_subnet ? 0 : interface;
}

size_t network_describe(int side, struct interface_attributes interfaces[SIM_INTERFACES])
{
	const struct side *own = &script.sides[side];

	for (unsigned int i = 0; i < own->interfaces; i++)
		interfaces[i] = (struct interface_attributes){
			.address = {{10, subnet_of(side, (int)i), i, 1 + side}, 0, AF_INET},
			.prefix_length = 16,
			.rdma = i < own->rails,
			.speed = i < own->rails ? 100 * (1 + i) : 0};
	interfaces[own->interfaces] =
		(struct interface_attributes){.address = bridge, .prefix_length = 16};
	return own->interfaces + script.bridges;
}

int network_interface_at(const struct address *address)
{
	return address->ip[2];
}

int network_side_at(const struct address *address)
{
	return address->ip[3] - 1;
}

bool network_connects(int side, int own, int remote)
{
	return subnet_of(side, own) == subnet_of(!side, remote) &&
	       script.sides[side].health[own] == HEALTHY &&
	       script.sides[!side].health[remote] == HEALTHY;
}

void network_disturb(int side)
{
	struct side *own = &script.sides[side];
	unsigned int interface = draw(own->interfaces);
	enum health *health = &own->health[interface];

	if (*health != HEALTHY)
		*health = HEALTHY;
	else
		*health = interface < own->rails && one_in(3) ? REMOVED : SILENT;
	narrate("side %d: interface %u has health %d", side, interface, *health);
	if (*health != REMOVED)
		return;
	memory_lose(&own->links[interface].device);
	list_for_each (&own->links[interface].ends, struct end, end, node)
		if (end->wire)
			end->wire->cut = true;
}

void network_mend(void)
{
	for (int side = 0; side < SIDES; side++)
		memset(script.sides[side].health, 0, sizeof(script.sides[side].health));
}
