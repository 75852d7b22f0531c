/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Carries out the writes, reads and atomics that arrive in frames, or that a COPY asks for. */
#pragma once

#include "proto/state/reply.h"

int target_on_write(struct peer *peer, const struct wire_write *frame, struct payload payload);
int target_on_write_more(struct peer *peer, const struct wire_head *frame, struct payload payload);
/* Where the next bytes of the peer's write belong; nowhere if they would fail. */
struct iovec target_place(struct peer *peer);
int target_on_read(struct peer *peer, const struct wire_access *frame, struct payload payload);
int target_on_atomic(struct peer *peer, const struct wire_atomic *frame, struct payload payload);
int target_on_notice(struct peer *peer, const struct wire_notice *frame, struct payload payload);
int target_on_copy(struct peer *peer, const struct wire_copy *frame, struct payload payload);
int target_on_shared(struct peer *peer, const struct wire_answer *frame, struct payload payload);
/* Takes the next step of the peer's COPY. */
void target_move_copy(struct peer *peer);
/* Checks every segment, and notes its region. Returns a positive error, or 0. */
int target_admit(struct peer *peer, const struct wire_access *access, struct segments *segments,
		 uint64_t rights);
/* Sends what is left of a read. Returns whether all of it is out. */
bool target_stream(struct peer *peer, uint32_t id, struct segments *segments);
/* The peer's session has ended. */
void target_forget(struct peer *peer);
