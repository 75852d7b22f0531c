/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* The ways by which this side's adapter can reach a peer's regions: grants, and basic keys. */
#pragma once

#include "proto/rma/key.h"
#include "proto/state/peer.h"

struct granted {
	struct range_node node; /* among the region's addresses */
	struct list return_node;
	uint64_t key;
	uint64_t address;
	struct rkey_set rkeys;
	uint32_t terms;
	uint32_t region;
	uint32_t id;
	uint32_t holds; /* by requests */
	bool stands;	/* new accesses may use it; if not, it is returned after its last hold */
};

/* How to reach some bytes on the main lane. */
struct route {
	struct granted *granted; /* NULL if the key itself has the rkey */
	uint64_t address;
	uint64_t length;
	uint32_t rkey;
	uint32_t terms;
};

/* Keeps a GRANT that has an id. A lease comes with one hold, and a renewal is not "added". -EPROTO
 * or -ENOMEM. */
int rkeys_add(struct peer *peer, const struct wire_grant *frame, struct granted **added);
/* Gives it back, now or when the link has room. */
void rkeys_return(struct peer *peer, struct granted *granted);
/* Sends the returns that have had to wait. */
void rkeys_move(struct peer *peer);
/* The peer's adapter has refused an access with this key: nothing known of it is used again. */
void rkeys_distrust(struct peer *peer, uint64_t key);
void rkeys_clear(struct peer *peer);
int rkeys_on_revoke(struct peer *peer, const struct wire_answer *frame, struct payload payload);

static inline void rkeys_let_go(struct peer *peer, struct granted *granted)
{
	if (!--granted->holds && !granted->stands)
		rkeys_return(peer, granted);
}

/* False unless the window has the right, the address and an rkey for the main lane. */
static inline bool granted_route(const struct peer *peer, struct granted *granted, uint64_t address,
				 uint32_t right, struct route *route)
{
	struct range range = granted->node.range;

	*route = (struct route){granted, granted->address + (address - range.start),
				range.end - address, granted->rkeys.by_rail[peer->session.rail],
				granted->terms};
	return granted->terms & right && address >= range.start && address < range.end &&
	       route->rkey;
}

/*
 * The same for a basic key, which has the rkey of the first rail. The adapter checks the range, and
 * the tag must survive in the address.
 */
ALWAYS_INLINE bool key_route(const struct peer *peer, uint64_t key, uint64_t address,
			     uint32_t right, struct route *route)
{
	*route = (struct route){NULL, link_address(key_tag(key), address), UINT64_MAX,
				(uint32_t)key, key_terms(key)};
	return likely(route->terms & right) && likely(key_tag(key)) &&
	       likely(!(address >> LINK_TAG_SHIFT)) && likely(!peer->session.rail);
}

ALWAYS_INLINE bool rkeys_find(const struct peer *peer, uint64_t key, uint64_t address,
			      uint32_t right, struct route *route)
{
	const struct rkeys *rkeys = &peer->rma.rkeys;
	struct range_tree tree = {hash_find(&rkeys->by_key, key)};

	if (tree.root) {
		/* Most regions have one window. */
		if (likely(granted_route(peer, container_of(tree.root, struct granted, node),
					 address, right, route)))
			return true;

		struct range_node *node = range_first(&tree, (struct range){address, address + 1});

		return node && granted_route(peer, container_of(node, struct granted, node),
					     address, right, route);
	}
	return key_route(peer, key, address, right, route) && !hash_find(&rkeys->refused, key);
}
