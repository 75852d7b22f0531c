/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Shows "weft top" what a process that has nothing to do is waiting for. */
#pragma once

#include "proto/state/worker.h"

void pending_publish(struct worker *worker);
