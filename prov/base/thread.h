/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Starts the provider's own threads. */
#pragma once

#include <pthread.h>
#include <stdbool.h>

/* The thread blocks every signal. Returns 0 or a negative errno, which it has logged. */
int thread_start(pthread_t *thread, const char *name, void *(*run)(void *), void *argument);
/* A thread that uses the data path declares that it is not one of the application's. */
void thread_mark_ours(void);
bool thread_is_ours(void);
