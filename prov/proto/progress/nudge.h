/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Wakes the service thread of a target that owes an answer and seems to have stopped polling. */
#pragma once

#include "proto/state/peer.h"

/* Behind the post of an access to a peer on a network: learns how soon that peer can answer. */
void nudge_note_access(struct peer *peer);
/* Nudges each such target once. Returns when another may be due, or CLOCK_NEVER. */
uint64_t nudge_targets(struct worker *worker, uint64_t now);
/* Whether a peer on a network has nudged this worker since the last call. */
bool nudge_take(struct worker *worker);
