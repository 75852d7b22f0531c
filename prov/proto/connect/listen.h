/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* The service thread's tasks that take requests for connections. */
#pragma once

#include "proto/state/station.h"

struct listener_task {
	struct task task;
	struct station *station;
	struct link_listener *listener; /* NULL for a link that is not allowed */
};

/* For a struct listener_task. */
void listen_at_name(struct task *task, bool readable);
/* For a struct lane_listener. */
void listen_for_lanes(struct task *task, bool readable);
