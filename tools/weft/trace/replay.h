/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Plays all of a trace's events in one order, in which no message arrives before it is sent. */
#pragma once

#include "weft/trace/track.h"

/* Returns whether to go on. */
typedef bool step_visitor(const struct step *step, void *argument);

/*
 * Only once for a trace. Times never fall, and a process's are at least 2 ns apart. False if the
 * visitor stopped it, or after a message.
 */
bool trace_replay(struct trace *trace, step_visitor *visit, void *argument);
