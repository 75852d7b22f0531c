/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* The service thread's share of an engine's work: link events, timers, and progress by default. */
#pragma once

#include "proto/engine.h"

/* These two without the lock. */
int attendance_start(struct engine *engine);
void attendance_stop(struct engine *engine);
/* Opens the verbs link, unless it is open. */
int attendance_open_verbs(struct engine *engine);
/* Acts on what the links have to report. Peers may be freed. */
void attendance_take_events(struct engine *engine);
/* The application is polling again. */
void attendance_hand_back(struct engine *engine);
/* There is work, and the links were armed without knowing of it. */
void attendance_rouse(struct engine *engine);
void attendance_start_probing(struct engine *engine);
void attendance_hurry(struct engine *engine);

/* The verbs link holds a frame, which must go within a millisecond. */
static inline void attendance_note_hold(struct engine *engine)
{
	add_unshared(&engine->activity.holds, 1);
	if (unlikely(!load_relaxed(&engine->activity.hurried)))
		attendance_hurry(engine);
}
