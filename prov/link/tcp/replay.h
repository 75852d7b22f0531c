/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Turns what a broken connection has not delivered back into frames. */
#pragma once

#include "link/link.h"
#include "link/tcp/backlog.h"

/* A place in a backlog that is no longer sent from. All zero, it is the end. */
struct replay {
	struct chunk *chunk;
	size_t offset; /* in the chunk's bytes, and beyond them in its loan */
	struct bulk_rest payload;
};

/*
 * Finds the peer's cursor. False unless a peer that has read at least "arrived" bytes can have it:
 * it lies between two records or in a payload, and only part of a record is between it and
 * "arrived".
 */
bool replay_start(struct replay *replay, const struct backlog *backlog, uint64_t cursor,
		  uint64_t arrived);
/* Leaves the frame's owner alone. Overwrites the bytes that it has passed. */
bool replay_next(struct replay *replay, struct frame *frame);
