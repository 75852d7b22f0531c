/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Which rings are polled, and how a writer gets the attention of the others' reader. */
#pragma once

#include "link/shm/shm.h"

/* Whether this process takes part in other processes' membarrier() calls, and can make its own. */
bool attention_has_barriers(void);
/* Wakes the peer's service thread. */
void attention_wake(struct shm_connection *connection);
/* Gives the connection a bell. */
int attention_add(struct shm_connection *connection);
void attention_remove(struct shm_connection *connection);
