/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Hands each frame to its handler. */
#pragma once

#include "proto/wire.h"

struct peer;

/* What follows a frame's header. On shm the peer can still write it: read each byte once. */
struct payload {
	const uint8_t *bytes;
	size_t length;
};

/*
 * A handler gets a private copy of the header. It returns 0; -EPROTO for a frame that breaks the
 * protocol; or -ENOMEM, having changed nothing, to be given the frame again.
 */
#define X(name, header, handler) \
	int handler(struct peer *peer, const struct header *frame, struct payload payload);
WIRE_FRAMES(X)
#undef X

/* Returns whether the frame is consumed. */
bool dispatch_frame(struct peer *peer, const void *bytes, size_t length);
