/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Converts names to and from socket addresses and text. */
#include "base/address.h"

#include <arpa/inet.h>
#include <ifaddrs.h>
#include <stdio.h>

bool address_from_socket(struct address *address, const void *socket_address, size_t length)
{
	union socket_address copy = {0};
	struct address result = {0};

	if (length < sizeof(copy.v4))
		return false;
	memcpy(&copy, socket_address, sizeof(copy.v4));
	result.family = copy.any.sa_family;
	result.port = ntohs(copy.v4.sin_port);
	if (result.family == AF_INET) {
		memcpy(result.ip, &copy.v4.sin_addr, sizeof(copy.v4.sin_addr));
	} else if (result.family == AF_INET6 && length >= sizeof(copy.v6)) {
		memcpy(&copy, socket_address, sizeof(copy.v6));
		memcpy(result.ip, &copy.v6.sin6_addr, sizeof(result.ip));
	} else {
		return false;
	}
	*address = result;
	return true;
}

/* A name has no room for a scope, which would mean nothing on another host. */
static uint32_t scope_of(const struct address *address)
{
	struct ifaddrs *interfaces;
	uint32_t scope = 0;

	if (!address_is_link_local(address) || getifaddrs(&interfaces))
		return 0;
	for (struct ifaddrs *at = interfaces; at && !scope; at = at->ifa_next) {
		const struct sockaddr_in6 *own = (void *)at->ifa_addr;

		if (own && own->sin6_family == AF_INET6 &&
		    !memcmp(&own->sin6_addr, address->ip, sizeof(address->ip)))
			scope = own->sin6_scope_id;
	}
	freeifaddrs(interfaces);
	return scope;
}

bool address_of_socket(struct address *address, int socket)
{
	union socket_address name;
	socklen_t length = sizeof(name);

	return !getsockname(socket, &name.any, &length) &&
	       address_from_socket(address, &name, length);
}

bool address_of_peer(struct address *address, int socket)
{
	union socket_address name;
	socklen_t length = sizeof(name);

	return !getpeername(socket, &name.any, &length) &&
	       address_from_socket(address, &name, length);
}

socklen_t address_to_socket(const struct address *address, union socket_address *socket_address)
{
	memset(socket_address, 0, sizeof(*socket_address));
	socket_address->any.sa_family = address->family;
	socket_address->v4.sin_port = htons(address->port);
	if (address->family == AF_INET6) {
		memcpy(&socket_address->v6.sin6_addr, address->ip, sizeof(address->ip));
		socket_address->v6.sin6_scope_id = scope_of(address);
		return sizeof(socket_address->v6);
	}
	memcpy(&socket_address->v4.sin_addr, address->ip, sizeof(struct in_addr));
	return sizeof(socket_address->v4);
}

struct address_text address_text(const struct address *address)
{
	char ip[INET6_ADDRSTRLEN] = "?";
	bool v6 = address->family == AF_INET6;
	struct address_text result;

	inet_ntop(address->family, address->ip, ip, sizeof(ip));
	(void)snprintf(result.text, sizeof(result.text), "%s%s%s:%u", v6 ? "[" : "", ip,
		       v6 ? "]" : "", address->port);
	return result;
}

bool address_is_loopback(const struct address *address)
{
	if (address->family == AF_INET)
		return address->ip[0] == IN_LOOPBACKNET;
	return !memcmp(address->ip, &in6addr_loopback, sizeof(address->ip));
}

bool address_is_link_local(const struct address *address)
{
	return address->family == AF_INET6 && address->ip[0] == 0xfe &&
	       (address->ip[1] & 0xc0) == 0x80;
}

bool address_is_wildcard(const struct address *address)
{
	return !memcmp(address->ip, &in6addr_any, sizeof(address->ip));
}

bool address_same_subnet(const struct address *a, const struct address *b,
			 unsigned int prefix_length)
{
	unsigned int whole = prefix_length / 8;
	unsigned int bits = prefix_length % 8;

	return a->family == b->family && !memcmp(a->ip, b->ip, whole) &&
	       (!bits || !((a->ip[whole] ^ b->ip[whole]) >> (8 - bits)));
}
