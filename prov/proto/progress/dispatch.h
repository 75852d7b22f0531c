/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Hands each frame, and each transfer's result, to its handler. */
#pragma once

#include "proto/state/peer.h"

/* Returns whether the frame is consumed. */
bool dispatch_frame(struct peer *peer, const void *bytes, size_t length);
/*
 * Has the link fetch the payload behind that head, straight into its receive if it has one. Returns
 * whether any bytes have gone there.
 */
bool dispatch_gap(struct link *link, const struct frame *gap);
void dispatch_result(const struct transfer_result *result);
