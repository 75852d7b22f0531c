/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Decides what goes to a peer next, and when. */
#pragma once

#include "proto/exposure.h"
#include "proto/progress.h"
#include "proto/request.h"

#define POSTS_PER_POLL 256

/* Moves the output of the busy peers. Returns whether any has moved. */
bool output_move_all(struct engine *engine);
/*
 * Sends a request's bytes from *offset to end, each frame behind the first "header" bytes of
 * "head". Returns false, and has the peer tried again, if some are left.
 */
bool output_stream(struct request *request, struct wire_answer head, size_t header, size_t *offset,
		   size_t end);
/* Queues the parked messages again. */
void output_unpark(struct peer *peer);

/* Before a post to a connected peer. */
ALWAYS_INLINE void output_prepare(struct peer *peer)
{
	struct engine *engine = peer->engine;

	/* The message may tell the peer to use memory whose pages have just been replaced. */
	exposure_check_pages(engine);
	/* Whoever only posts must still hear of pauses and take its acknowledgements. */
	if (unlikely(!(++engine->posts % POSTS_PER_POLL) ||
		     (!peer_on_verbs(peer) && !shm_has_cell(shm_of(peer->connection)))))
		engine_poll(engine);
}
