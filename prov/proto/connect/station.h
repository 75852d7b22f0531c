/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Tells a station which engines it listens for. Without any lock. */
#pragma once

#include "proto/state/engine.h"

/* A context may be opened again while its old engine lingers: new sessions go to the newest. */
void station_seat(struct engine *engine);
/* Afterwards no connreq reaches the engine. */
void station_unseat(struct engine *engine);
