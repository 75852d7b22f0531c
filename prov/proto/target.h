/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Carries out the writes, reads and atomics that arrive in frames. */
#pragma once

#include "proto/reply.h"

/* The next bytes of the write in peer->inbound. */
void target_take_write(struct peer *peer, struct payload payload);
/* Sends what is left of a read. Returns whether all of it is out. */
bool target_stream(struct peer *peer, uint32_t id, struct segments *segments);
