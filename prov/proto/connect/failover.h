/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Keeps a session on the best paths that work. The first two calls may end it, and free the peer.
 */
#pragma once

#include "proto/state/peer.h"

/* For an event on any of the peer's lanes. */
void failover_on_event(struct peer *peer, const struct link_event *event,
		       const struct answer *answer);
/* For the peer's timer. Takes every step that is due, and sets the timer again. */
void failover_review(struct peer *peer);
/* Ends or probes the worker's lanes on which other sessions' failures cast suspicion. */
void failover_heed_silences(struct worker *worker);
