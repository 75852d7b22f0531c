/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Gives engines their workers. Without any engine's lock. */
#pragma once

#include "proto/state/worker.h"

/* A new worker or, with "shared", the domain's one for FI_EP_MSG. */
int worker_acquire(struct domain *domain, bool shared, struct worker **worker);
void worker_release(struct worker *worker);
