/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Cuts a request's bytes into frames, and its remote ranges into segments. */
#pragma once

#include "proto/state/request.h"

/*
 * Sends a request's bytes from *offset to end, each frame behind the first "header" bytes of
 * "head". Returns false, and has the peer tried again, if some are left.
 */
bool stream_frames(struct request *request, struct wire_answer head, size_t header, size_t *offset,
		   size_t end);
