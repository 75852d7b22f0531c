/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* A cache from fi_addr_t to a value other than NULL: a direct-mapped array before a hash. */
#pragma once

#include <rdma/fabric.h>

#include "base/hash.h"

#define ROUTES_AT_HAND 128

/* All zeros is an empty table. */
struct routes {
	struct hash_slot at_hand[ROUTES_AT_HAND];
	struct hash all;
};

/* NULL also for some routes that routes_find() has. */
ALWAYS_INLINE void *routes_peek(const struct routes *routes, fi_addr_t address)
{
	const struct hash_slot *slot = &routes->at_hand[address % ROUTES_AT_HAND];

	return likely(slot->key == address) ? slot->value : NULL;
}

static inline void *routes_find(struct routes *routes, fi_addr_t address)
{
	void *value = routes_peek(routes, address);

	if (unlikely(!value) && (value = hash_find(&routes->all, address)))
		routes->at_hand[address % ROUTES_AT_HAND] = (struct hash_slot){address, value};
	return value;
}

/* When memory has run out, the route is simply not kept. */
static inline void routes_add(struct routes *routes, fi_addr_t address, void *value)
{
	hash_set(&routes->all, address, value);
}

static inline void routes_remove(struct routes *routes, fi_addr_t address)
{
	hash_remove(&routes->all, address);
	routes->at_hand[address % ROUTES_AT_HAND].value = NULL;
}

static inline void routes_clear(struct routes *routes)
{
	hash_clear(&routes->all);
	*routes = (struct routes){0};
}
