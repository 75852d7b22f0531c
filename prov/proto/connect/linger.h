/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* The wait before an endpoint closes or shuts down. */
#pragma once

#include "proto/proto.h"

/* Without the lock. Delivers what peers are owed, within FI_WEFT_LINGER, and says goodbye. */
void linger_engine(struct engine *engine);
