/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* The counters of FI_WEFT_PMU as events. A thread opens its counters at its first reading. */
#pragma once

#include <rdma/fi_ext_weft.h>

#include "trace/pmu.h"

/* Names the counters in the open trace file. Returns whether there are any. */
bool readings_open(const char *names);
/* Writes an event for each counter, without its time and thread, and returns their number. */
size_t readings_take(struct fi_weft_event events[PMU_EVENTS_MAX]);
/* Unless "release" is set, the counters stay for threads that may still be recording. */
void readings_close(bool release);
void readings_disown_in_child(void);
