/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Asynchronous progress: the service thread's share of a worker's work. */
#pragma once

#include "proto/state/engine.h"

/* Both without the lock. These open and close the worker's links too. */
int async_start(struct worker *worker);
void async_stop(struct worker *worker);
