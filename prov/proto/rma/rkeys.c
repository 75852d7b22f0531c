/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Keeps grants until they are revoked. One that finds no memory is simply not used. */
#include "proto/rma/rkeys.h"

#include <stdlib.h>

#include "proto/state/reply.h"

const struct granted *rkeys_find(struct peer *peer, uint64_t key, uint64_t address, uint32_t rights)
{
	for (struct granted *granted = hash_find(&peer->rma.rkeys, key); granted;
	     granted = granted->next)
		if (address >= granted->start &&
		    address - granted->start < granted->window.length && granted->rights & rights)
			return granted;
	return NULL;
}

void rkeys_clear(struct peer *peer)
{
	hash_for_each (&peer->rma.rkeys, slot) {
		for (struct granted *granted = slot->value, *next; granted; granted = next) {
			next = granted->next;
			free(granted);
		}
	}
	hash_clear(&peer->rma.rkeys);
}

int rkeys_on_grant(struct peer *peer, const struct wire_grant *frame, struct payload payload)
{
	if (peer_reach(peer) != REACH_RDMA)
		return -EPROTO;

	struct granted *granted = hash_reserve(&peer->rma.rkeys) ? malloc(sizeof(*granted)) : NULL;

	if (!granted)
		return 0;
	*granted = (struct granted){hash_find(&peer->rma.rkeys, frame->key), frame->start,
				    frame->window, frame->rights};
	hash_set(&peer->rma.rkeys, frame->key, granted);
	peer->rma.flush.address = frame->flush_address;
	peer->rma.flush.rkey = frame->flush_rkey;
	return 0;
}

int rkeys_on_revoke(struct peer *peer, const struct wire_revoke *frame, struct payload payload)
{
	struct granted *first = hash_find(&peer->rma.rkeys, frame->key);
	struct granted **link = &first;
	struct wire_revoke revoked = *frame;

	while (*link && (*link)->window.rkey != frame->rkey)
		link = &(*link)->next;
	if (*link) {
		struct granted *granted = *link;

		*link = granted->next;
		free(granted);
		if (first)
			hash_set(&peer->rma.rkeys, frame->key, first);
		else
			hash_remove(&peer->rma.rkeys, frame->key);
	}
	revoked.head.type = WIRE_REVOKED;
	reply_send(peer, &revoked, sizeof(revoked));
	return 0;
}
