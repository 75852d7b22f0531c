/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Messages that have arrived before their receives. */
#pragma once

#include "proto/state/peer.h"

/* Queues one with room for that many bytes; or NULL.  */
struct message *unexpected_open(struct peer *peer, const struct envelope *envelope,
				enum message_state state, size_t size);
/* All its bytes have arrived. */
void unexpected_complete(struct message *message);
void unexpected_unqueue(struct message *message);
/*
 * Gives a message that is off the queue to a posted receive, and frees it. Returns whether the
 * receive is still posted. Needs unexpected_reserve().
 */
bool unexpected_deliver(struct message *message, struct receive *receive);
/* The peer's session has ended: drops what it has not delivered in full. */
void unexpected_abandon(struct peer *peer);
/* Those of the engine's peers. */
void unexpected_drop_all(struct engine *engine);

int unexpected_on_cancel(struct peer *peer, const struct wire_answer *frame,
			 struct payload payload);

/* After true, one match cannot fail. */
static inline bool unexpected_reserve(struct inbox *inbox)
{
	return pool_reserve(&inbox->receives) && pool_reserve(&inbox->rendezvous);
}
