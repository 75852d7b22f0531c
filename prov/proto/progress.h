/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Polls an engine's links. */
#pragma once

#include "proto/peer.h"

/* Returns whether it found work. Frees no peer that has a session. */
bool engine_poll(struct engine *engine);
/* Handles what is left in the ring of a peer on shm. */
void peer_drain(struct peer *peer);
