/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Memory barriers that a rare step forces on other threads, so that their usual one needs none. */
#pragma once

#include <stdbool.h>

enum barrier_scope {
	BARRIER_PROCESS,
	BARRIER_HOST, /* all processes that have registered */
};

/* Registers once. In a process with threads that takes 10 to 30 ms, so another thread does it. */
void barriers_request(void);
/* Whether such a barrier reaches this process's threads by now. */
bool barrier_is_registered(enum barrier_scope scope);
/* False if the system refuses them, as a sandbox may from any time on. */
bool barriers_are_allowed(void);
void barrier_force(enum barrier_scope scope);
