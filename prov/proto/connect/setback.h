/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* What follows a failed dial: the session waits or ends. The peer may be freed. */
#pragma once

#include "proto/state/peer.h"

/* The error is positive. */
void setback_give_up(struct peer *peer, int error, const char *reason);
/* Nobody is there, or whoever is does not know the session. */
void setback_on_refusal(struct peer *peer);
/* It has been silent for FI_WEFT_TIMEOUT. */
void setback_time_out(struct peer *peer);

/* These four are for a session that has yet to begin. */
void setback_on_silence(struct peer *peer);
/* Somebody is there, and has asked for patience. */
void setback_on_delay(struct peer *peer);
/* For an error of LINK_FAILED. */
void setback_on_failure(struct peer *peer, int error);
/* For the error of a VERDICT_KEY. */
void setback_on_wrong_key(struct peer *peer, int error);

/*
 * Counts the time since the last call as the peer's silence, unless the peer is excused. Returns
 * whether that has lasted for FI_WEFT_TIMEOUT.
 */
bool setback_count_silence(struct peer *peer, bool excused);
/* When to call that again. A longer gap shows that this process did not run, and is not counted. */
uint64_t setback_next_count(const struct peer *peer);
