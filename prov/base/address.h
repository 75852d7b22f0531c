/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* An endpoint's name: an IP address and a port, in a form that compares and hashes as bytes. */
#pragma once

#include <netinet/in.h>
#include <string.h>

#include "base/hash.h"

struct address {
	uint8_t ip[16];	 /* an IPv4 address takes the first four bytes; the rest are 0 */
	uint16_t port;	 /* in host order */
	uint16_t family; /* AF_INET or AF_INET6; 0 in no address */
};

union socket_address {
	struct sockaddr any;
	struct sockaddr_in v4;
	struct sockaddr_in6 v6;
};

struct address_text {
	char text[INET6_ADDRSTRLEN + sizeof("[]:65535")];
};

/* Returns false for another family, or for a length that is too short. Any alignment will do. */
bool address_from_socket(struct address *address, const void *socket_address, size_t length);
/* Those of a socket's two ends. */
bool address_of_socket(struct address *address, int socket);
bool address_of_peer(struct address *address, int socket);
/* Returns the length. A link-local address of this host gets its interface as its scope. */
socklen_t address_to_socket(const struct address *address, union socket_address *socket_address);
/* "10.0.0.1:4000" or "[fd00::1]:4000". Use as address_text(&address).text. */
struct address_text address_text(const struct address *address);
bool address_is_loopback(const struct address *address);
bool address_is_link_local(const struct address *address); /* of IPv6 */
bool address_is_wildcard(const struct address *address);
/* The length is at most 128. */
bool address_same_subnet(const struct address *a, const struct address *b,
			 unsigned int prefix_length);

static inline bool address_equal(const struct address *a, const struct address *b)
{
	return !memcmp(a, b, sizeof(*a));
}

static inline bool address_same_ip(const struct address *a, const struct address *b)
{
	return a->family == b->family && !memcmp(a->ip, b->ip, sizeof(a->ip));
}

static inline uint64_t address_hash(const struct address *address)
{
	return hash_bytes(address, sizeof(*address));
}
