/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* A domain's listeners on its other interfaces. They admit only lanes of existing sessions. */
#pragma once

#include "proto/state/engine.h"

#define PORT_ATTEMPTS 1000

/* For one of these, or a name. */
uint16_t listener_draw_port(void);
/* Opens those that the engine's sessions can use, as far as that can be done now. */
void lane_listeners_open(struct engine *engine);
/* Without any lock. */
void lane_listeners_close(struct domain *domain);
