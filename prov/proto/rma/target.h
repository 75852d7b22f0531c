/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Carries out the writes, reads and atomics that arrive in frames. */
#pragma once

#include "proto/state/reply.h"

int target_on_write(struct peer *peer, const struct wire_write *frame, struct payload payload);
int target_on_write_more(struct peer *peer, const struct wire_head *frame, struct payload payload);
int target_on_read(struct peer *peer, const struct wire_access *frame, struct payload payload);
int target_on_atomic(struct peer *peer, const struct wire_atomic *frame, struct payload payload);
int target_on_notice(struct peer *peer, const struct wire_notice *frame, struct payload payload);
/* Sends what is left of a read. Returns whether all of it is out. */
bool target_stream(struct peer *peer, uint32_t id, struct segments *segments);
/* The peer's session has ended. */
void target_forget(struct peer *peer);
