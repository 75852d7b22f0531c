/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Keeps the unexpected messages of all an inbox's senders within FI_WEFT_UNEXPECTED_LIMIT. */
#pragma once

#include "proto/state/peer.h"

/* False, logged, if the peer has long been sending what it was asked to hold back. */
bool budget_admits(struct peer *peer, const struct envelope *envelope, bool eager);
void budget_charge(struct peer *peer, size_t bytes);
void budget_refund(struct peer *peer, size_t bytes);
/* Puts a REPLY_THROTTLE on the link. Returns false if there is no room. */
bool budget_tell(struct peer *peer);
/* The peer's session has ended. */
void budget_forget(struct peer *peer);
