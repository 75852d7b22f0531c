/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Which rings are polled, and how a writer gets the attention of the others' reader. */
#pragma once

#include "link/shm/shm.h"

/* Wakes the peer's service thread. */
void attention_wake(struct shm_connection *connection);
/* Gives the connection a bell. */
int attention_add(struct shm_connection *connection);
void attention_remove(struct shm_connection *connection);
