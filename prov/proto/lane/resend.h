/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* The frames that a main lane has failed to deliver, until the next has taken them. */
#pragma once

#include "proto/lane/lanes.h"

/* Copies them from a main lane whose connection has the peer's cursor. False without memory. */
bool resend_collect(struct lane *lane);
/* Sends as many as the main lane has room for. Sets the peer's timer after the last. */
void resend_move(struct peer *peer);
void resend_clear(struct lanes *lanes);
