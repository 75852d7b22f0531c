/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Keeps each grant until it has been returned, so that a peer can make this side keep only so many.
 */
#include "proto/rma/rkeys.h"

#include <stdlib.h>

#include "proto/state/reply.h"

#define REFUSED_MAX 1024

static void set_tree(struct rkeys *rkeys, uint64_t key, struct range_tree tree)
{
	if (tree.root)
		hash_set(&rkeys->by_key, key, tree.root);
	else
		hash_remove(&rkeys->by_key, key);
}

int rkeys_add(struct peer *peer, const struct wire_grant *frame, struct granted **added)
{
	struct rkeys *rkeys = &peer->rma.rkeys;
	struct range range = {frame->start, frame->start + frame->window.length};
	bool lease = frame->terms & TERM_LEASE;

	if (frame->terms & TERM_RENEWAL) {
		struct granted *known = hash_find(&rkeys->by_id, frame->id);

		/* It may have crossed the grant's RETURN. */
		if (known)
			known->rkeys = frame->window.rkeys;
		return 0;
	}
	if (range_is_empty(range) || hash_find(&rkeys->by_id, frame->id) ||
	    rkeys->by_id.count == WIRE_GRANTS_MAX)
		return -EPROTO;

	struct granted *granted = hash_reserve(&rkeys->by_id) && hash_reserve(&rkeys->by_key)
					  ? malloc(sizeof(*granted))
					  : NULL;

	if (!granted)
		return -ENOMEM;
	*granted = (struct granted){.node.range = range,
				    .key = frame->key,
				    .address = frame->window.address,
				    .rkeys = frame->window.rkeys,
				    .terms = frame->terms,
				    .region = frame->region,
				    .id = frame->id,
				    .holds = lease,
				    .stands = !lease};
	hash_set(&rkeys->by_id, granted->id, granted);
	rkeys->leases += lease;
	if (!lease) {
		struct range_tree tree = {hash_find(&rkeys->by_key, granted->key)};

		range_insert(&tree, &granted->node);
		set_tree(rkeys, granted->key, tree);
	}
	peer->rma.flush.vouched = frame->beacon;
	*added = granted;
	return 0;
}

void rkeys_move(struct peer *peer)
{
	struct rkeys *rkeys = &peer->rma.rkeys;

	list_for_each_safe (&rkeys->returns, struct granted, granted, return_node) {
		struct wire_answer frame = {{WIRE_RETURN, 0, 0}, granted->id};
		uint8_t *room = peer_is_connected(peer) ? peer_reserve(peer, sizeof(frame)) : NULL;

		if (!room)
			return;
		memcpy(room, &frame, sizeof(frame));
		peer_commit(peer, sizeof(frame), false);
		/* A request may be waiting to ask for another. */
		if (granted->terms & TERM_LEASE) {
			rkeys->leases--;
			peer_wake(peer);
		}
		list_remove(&granted->return_node);
		hash_remove(&rkeys->by_id, granted->id);
		free(granted);
	}
}

void rkeys_return(struct peer *peer, struct granted *granted)
{
	list_append(&peer->rma.rkeys.returns, &granted->return_node);
	rkeys_move(peer);
}

static void end(struct peer *peer, struct granted *granted)
{
	struct range_tree tree = {hash_find(&peer->rma.rkeys.by_key, granted->key)};

	range_remove(&tree, &granted->node);
	set_tree(&peer->rma.rkeys, granted->key, tree);
	granted->stands = false;
	if (!granted->holds)
		rkeys_return(peer, granted);
}

void rkeys_distrust(struct peer *peer, uint64_t key)
{
	struct rkeys *rkeys = &peer->rma.rkeys;

	for (struct range_node *root; (root = hash_find(&rkeys->by_key, key));)
		end(peer, container_of(root, struct granted, node));
	if (!key_terms(key))
		return;
	/* To forget one, here or for want of memory, costs only another refusal. */
	if (rkeys->refused.count == REFUSED_MAX)
		hash_clear(&rkeys->refused);
	hash_set(&rkeys->refused, key, peer);
}

void rkeys_clear(struct peer *peer)
{
	struct rkeys *rkeys = &peer->rma.rkeys;

	hash_for_each (&rkeys->by_id, slot)
		free(slot->value);
	hash_clear(&rkeys->by_id);
	hash_clear(&rkeys->by_key);
	hash_clear(&rkeys->refused);
	list_init(&rkeys->returns);
	rkeys->leases = 0;
}

/* It may have crossed the grant's RETURN. */
int rkeys_on_revoke(struct peer *peer, const struct wire_answer *frame, struct payload payload)
{
	struct granted *granted = hash_find(&peer->rma.rkeys.by_id, frame->id);

	if (granted && granted->stands)
		end(peer, granted);
	return 0;
}
