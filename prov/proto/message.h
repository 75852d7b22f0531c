/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Messages that have arrived before their receives. */
#pragma once

#include "proto/peer.h"

void message_pools_open(struct inbox *inbox);
void message_pools_close(struct inbox *inbox);
/* Queues one with room for that many bytes; or NULL. Pauses a sender that is over the limit. */
struct message *message_open(struct peer *peer, const struct envelope *envelope,
			     enum message_state state, size_t size);
/* All its bytes have arrived. */
void message_complete(struct message *message);
void message_unqueue(struct message *message);
/*
 * Gives a message that is off the queue to a posted receive, and frees it. Returns whether the
 * receive is still posted. Needs message_reserve().
 */
bool message_deliver(struct message *message, struct receive *receive);
/* The peer's session has ended: drops what it has not delivered in full. */
void messages_abandon(struct peer *peer);
/* Those of the engine's peers. */
void messages_drop_all(struct engine *engine);

/* After true, one match cannot fail. */
static inline bool message_reserve(struct inbox *inbox)
{
	return pool_reserve(&inbox->receives) && pool_reserve(&inbox->pulls);
}
