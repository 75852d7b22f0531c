/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Passes progress between the application and the service thread, and tells the latter of work. */
#pragma once

#include "proto/state/worker.h"

/* How long the application's polls must have stopped before the service thread takes over. */
uint64_t wake_takeover_delay(struct worker *worker);
/* The links are polled from now on, by whom the poller names. */
void wake_disarm(struct worker *worker, enum poller poller);
/* The application is polling again. */
void wake_hand_back(struct worker *worker);
/* There is work, and the links were armed without knowing of it. */
void wake_rouse(struct worker *worker);
/* The application is still polling, so the service thread need not wake up to see that. */
void wake_postpone_takeover(struct worker *worker, uint64_t now);
void wake_start_probing(struct worker *worker);
void wake_hurry(struct worker *worker);
/* For the tick, without the lock. */
void wake_keep_hurrying(struct worker *worker, uint64_t now);
/* The worker's link on that device, which is opened and watched if this is its first use. */
int wake_open_link(struct worker *worker, enum link_kind kind, struct link_device *device,
		   struct trace_subject subject, struct worker_link **link);
/* Counts a use, during which every poll reads the link. The caller counts it off again. */
void worker_use_link(struct worker_link *link);
/* Leaves the links without a use to the rare polls that read all. Not during a poll. */
void worker_spare_links(struct worker *worker);

/* Before anything that the armed links would not report. */
static inline void wake_if_armed(struct worker *worker)
{
	if (unlikely(load_relaxed(&worker->poller) == POLLER_NONE))
		wake_rouse(worker);
}

static inline void wake_keep_probing(struct worker *worker)
{
	if (unlikely(worker->probe_at == CLOCK_NEVER))
		wake_start_probing(worker);
}

static inline void wake_plan_trim(struct worker *worker)
{
	if (link_may_trim(worker_inlined(worker)))
		wake_keep_probing(worker);
}

/* A link holds a frame or a transfer, which must go within a millisecond. */
static inline void wake_note_hold(struct worker *worker)
{
	worker->pace.held = true;
	if (unlikely(!load_relaxed(&worker->activity.hurried)))
		wake_hurry(worker);
}
