/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* The counters of FI_WEFT_PMU, for a thread that reads its own. */
#pragma once

#include "base/compiler.h"

#define PMU_EVENTS_MAX 4

struct pmu_thread;

/*
 * Looks up a list of events such as "cycles,instructions", under settings.pmu_allow. An event that
 * cannot be counted here is left out, with an alert that says why. Returns how many remain.
 * Call it before any thread opens its counters.
 */
size_t pmu_select(const char *events);
/* The name of a selected event. */
const char *pmu_name(size_t index);

/*
 * Starts the selected counters for the calling thread. NULL if there are none, or after a warning.
 * A forked child must not read its parent's: it closes them and opens its own.
 */
struct pmu_thread *pmu_thread_open(void);
/*
 * Only the thread that opened them. Writes a running total for each selected event, with rdpmc
 * where the kernel allows it, and otherwise with one system call.
 */
void pmu_thread_read(struct pmu_thread *thread, uint64_t values[PMU_EVENTS_MAX]);
/* Any thread. Does nothing with NULL. */
void pmu_thread_close(struct pmu_thread *thread);
