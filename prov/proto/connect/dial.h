/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Dials peers, and acts on what the links and the clock then report. */
#pragma once

#include "proto/state/peer.h"

/* An idle peer. The outcome may come at once, and the peer may then be freed. */
void dial_peer(struct peer *peer);
/* Acts on what the links have to report. Peers may be freed. */
void dial_take_events(struct worker *worker);
/* Returns when they next fall due. */
uint64_t dial_run_timers(struct worker *worker);
