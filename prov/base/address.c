/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Converts names to and from socket addresses and text. */
#include "base/address.h"

#include <arpa/inet.h>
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

socklen_t address_to_socket(const struct address *address, union socket_address *socket_address)
{
	memset(socket_address, 0, sizeof(*socket_address));
	socket_address->any.sa_family = address->family;
	socket_address->v4.sin_port = htons(address->port);
	if (address->family == AF_INET6) {
		memcpy(&socket_address->v6.sin6_addr, address->ip, sizeof(address->ip));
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

bool address_is_wildcard(const struct address *address)
{
	return !memcmp(address->ip, &in6addr_any, sizeof(address->ip));
}
