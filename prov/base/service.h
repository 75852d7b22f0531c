/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * The process's one service thread: it sleeps until a descriptor is readable or a time has come,
 * and then runs the task that asked for it.
 */
#pragma once

#include "base/clock.h"
#include "base/list.h"

struct task {
	/* Runs on the service thread, with no lock held, never twice at once. */
	void (*run)(struct task *task, bool readable);
	int fd;
	uint64_t id;
	uint64_t deadline;
	struct list node;
};

/* fd is watched, level-triggered, unless it is -1. Returns 0 or a negative errno, logged. */
int task_start(struct task *task, int fd, void (*run)(struct task *task, bool readable));
/* Waits until the task is not running: hold no lock that it takes. A task may stop itself. */
void task_stop(struct task *task);
/* Runs the task once, no later than the deadline. Any thread, under any lock. */
void task_schedule(struct task *task, uint64_t deadline);
/* Moves a run that is scheduled for an earlier time to this one. */
void task_postpone(struct task *task, uint64_t deadline);

/* Ends the thread, even with tasks left. It waits for the task that is running. */
void service_stop(void);
