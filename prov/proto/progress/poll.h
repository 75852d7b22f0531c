/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Polls a worker's links. */
#pragma once

#include "proto/state/peer.h"

/* Returns whether it found work. Frees no peer that has a session. */
bool poll_worker(struct worker *worker);
/* After LINK_BROKEN: handles the frames that the inlined link still holds for the peer. */
void poll_drain(struct peer *peer);
/* Handles the results of transfers that the link has at hand. */
void poll_results(struct link *link);
