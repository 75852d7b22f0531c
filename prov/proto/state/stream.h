/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Cuts a request's bytes into frames, and its remote ranges into segments. */
#pragma once

#include "proto/state/request.h"

/*
 * Sends a request's bytes from *offset to end, each frame behind the first "header" bytes of
 * "head". Returns false, and has the peer tried again, if some are left.
 */
bool stream_frames(struct request *request, struct wire_answer head, size_t header, size_t *offset,
		   size_t end);
/* Gives the link one bulk frame. Returns how much it took, or 0 as peer_reserve() returns NULL. */
size_t stream_bulk(struct peer *peer, const struct wire_answer *head, size_t header,
		   struct iovec piece, enum bulk_mode mode);
/* Whether the link would take a message's first bytes from where they lie. */
bool stream_is_bulk(const struct request *request);
/* Whether a message that is about to begin should wait for an ACK, so that it can be lent. */
bool stream_would_lend(const struct request *request);

/* For a frame that others follow at once. If they cannot, the peer's output is tried again. */
static inline void stream_commit_part(struct peer *peer, size_t length)
{
	peer_note_step(peer);
	link_commit(peer->session.connection, length, true);
}
