/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* A sender's address in one word, as directed receives compare it. */
#pragma once

#include "base/address.h"

#define SOURCE_IPV4 (UINT64_C(1) << 48)

/* Never 0. Exact for IPv4, and a 63-bit digest for IPv6. */
static inline uint64_t source_of(const struct address *address)
{
	uint32_t ip;

	if (address->family != AF_INET)
		return address_hash(address) | UINT64_C(1) << 63;
	memcpy(&ip, address->ip, sizeof(ip));
	return SOURCE_IPV4 | (uint64_t)address->port << 32 | ip;
}

/* False for a digest. */
static inline bool source_address(uint64_t source, struct address *address)
{
	uint32_t ip = (uint32_t)source;

	if (source >> 48 != SOURCE_IPV4 >> 48)
		return false;
	*address = (struct address){.port = (uint16_t)(source >> 32), .family = AF_INET};
	memcpy(address->ip, &ip, sizeof(ip));
	return true;
}
