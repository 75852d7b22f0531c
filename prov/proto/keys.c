/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Keeps grants until they are revoked. One that finds no memory is simply not used. */
#include "proto/keys.h"

#include <stdlib.h>

#include "proto/reply.h"

const struct granted *keys_find(struct peer *peer, uint64_t key, uint64_t address, uint32_t rights)
{
	for (struct granted *granted = hash_find(&peer->keys, key); granted;
	     granted = granted->next)
		if (address >= granted->start &&
		    address - granted->start < granted->window.length && granted->rights & rights)
			return granted;
	return NULL;
}

void keys_clear(struct peer *peer)
{
	hash_for_each (&peer->keys, slot) {
		for (struct granted *granted = slot->value, *next; granted; granted = next) {
			next = granted->next;
			free(granted);
		}
	}
	hash_clear(&peer->keys);
}

int keys_handle_grant(struct peer *peer, const struct wire_grant *frame, struct payload payload)
{
	if (!peer_on_verbs(peer))
		return -EPROTO;

	struct granted *granted = hash_reserve(&peer->keys) ? malloc(sizeof(*granted)) : NULL;

	if (!granted)
		return 0;
	*granted = (struct granted){hash_find(&peer->keys, frame->key), frame->start, frame->window,
				    frame->rights};
	hash_set(&peer->keys, frame->key, granted);
	peer->flush.address = frame->flush_address;
	peer->flush.key = frame->flush_key;
	return 0;
}

int keys_handle_revoke(struct peer *peer, const struct wire_revoke *frame, struct payload payload)
{
	struct granted *first = hash_find(&peer->keys, frame->key);
	struct granted **link = &first;
	struct wire_revoke revoked = *frame;

	while (*link && (*link)->window.key != frame->window_key)
		link = &(*link)->next;
	if (*link) {
		struct granted *granted = *link;

		*link = granted->next;
		free(granted);
		if (first)
			hash_set(&peer->keys, frame->key, first);
		else
			hash_remove(&peer->keys, frame->key);
	}
	revoked.head.type = WIRE_REVOKED;
	reply_send(peer, &revoked, sizeof(revoked));
	return 0;
}
