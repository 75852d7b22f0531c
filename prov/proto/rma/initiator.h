/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* The initiator's side of writes, reads and atomics that the target's processor carries out. */
#pragma once

#include "proto/state/request.h"

/* Takes a QUEUED or SENDING access as far as the link has room. Returns whether it is all out. */
bool initiator_send(struct request *request);
/* Sends a simple access before it has a request. Returns false, having done nothing, if not. */
bool initiator_send_at_once(struct peer *peer, const struct post *post);
/* Where the next bytes of that read belong; nowhere if there is no such read. */
struct iovec initiator_place(struct peer *peer, uint32_t id);
int initiator_on_result(struct peer *peer, const struct wire_answer *frame, struct payload payload);
int initiator_on_share(struct peer *peer, const struct wire_share *frame, struct payload payload);
int initiator_on_copied(struct peer *peer, const struct wire_copied *frame, struct payload payload);
