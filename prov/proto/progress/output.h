/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Decides what goes to a peer next, by which path, and when. */
#pragma once

#include "proto/state/peer.h"

/* Moves the output of the busy peers. Returns whether any has moved. */
bool output_move_all(struct worker *worker);
/* Starts as many of a peer's requests as may start. */
void output_move_requests(struct peer *peer);
