/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Connections of FI_EP_MSG, which the application asks for and accepts. */
#pragma once

#include "proto/state/station.h"
#include "proto/state/wire_handshake.h"

/* With the station's mutex, and no engine's lock. Consumes the request. */
void call_receive(struct station *station, struct link_connreq *connreq, const struct hello *hello);
void calls_clear(struct station *station);
