/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* The initiator's side of writes, reads and atomics that the target's processor carries out. */
#pragma once

#include "proto/request.h"

/* Returns whether all of its frames are out. */
bool access_advance(struct request *request);
/* Sends a simple access on shm before it has a request. Returns false, having done nothing, if not.
 */
bool access_at_once(struct peer *peer, const struct post *post, size_t length);
