/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * What an application's thread does between its events: it polls in vain, waits for a processor, or
 * else works. The first two become IDLE and PREEMPTED events, from which the reader finds who
 * waited for whom.
 */
#pragma once

#include "trace/event.h"
#include "trace/format.h"

#define IDLE_EVENTS_MAX 2

/* One thread's; all zeros at first. Times are in ticks. */
struct idle_account {
	uint64_t event_at; /* its latest event */
	uint64_t check_at; /* when to ask the kernel again */
	uint64_t poll_at;  /* the latest empty poll that was noted */
	uint64_t report_at;
	bool asleep;
	bool sleep_reported;
	uint64_t switches;
	uint64_t run_delay; /* in nanoseconds, as the kernel gives it */

	/* Not reported yet. */
	uint64_t idle;
	uint64_t idle_until;
	uint64_t away; /* in the steps that had some of "preempted" */
	uint64_t preempted;
};

/* A shorter time between two events is not looked into. */
extern uint64_t idle_least __attribute__((visibility("hidden")));

/* After ticks_calibrate(). */
void idle_configure(void);
/*
 * Notes an event, with TRACE_IDLE_ENDED, or else an empty poll or a sleep. Returns how many events
 * it has filled in, all but their time and thread.
 */
size_t idle_note(struct idle_account *account, enum trace_idle_state state,
		 struct fi_weft_event events[IDLE_EVENTS_MAX]);

/* Notes an event, unless that needs idle_note(). */
ALWAYS_INLINE bool idle_note_quickly(struct idle_account *account, uint64_t now)
{
	if (unlikely(now - account->event_at >= idle_least || now >= account->check_at))
		return false;
	account->event_at = now;
	return true;
}
