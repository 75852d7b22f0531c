/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * Memory windows, whose rkeys end without a deregistration. They are of type 1, and are bound on a
 * queue pair of the device's own that never sends. So they serve any connection, and outlast
 * breaks. Safe from any thread.
 */
#pragma once

#include <infiniband/verbs.h>
#include <pthread.h>

#include "base/list.h"
#include "memory/range.h"

struct verbs_device;

/* A device's windows, and its means of binding them. */
struct binder {
	pthread_mutex_t mutex;
	struct ibv_cq *cq;
	struct ibv_qp *qp;
	struct list free;
	struct list bound;
	uint64_t next_attempt; /* to make the queue pair */
	bool failed;	       /* until the device's context closes */
};

/* A caller's hold on a window. */
struct binding {
	struct verbs_device *device;
	struct memory_window *window; /* under the binder's mutex; NULL once it has gone */
	_Atomic uint32_t *rkey;	      /* which is then set to 0 */
};

void binder_open(struct binder *binder);
/* Ends all bindings. Before the device's registrations go, which a bound window would keep. */
void binder_clear(struct binder *binder);
/*
 * Starts to let peers read a range of a registration, on a device that is held. After true,
 * window_finish() must follow. Several rails may work at once, if they are started in their order.
 */
bool window_start_binding(struct binding *binding, struct ibv_mr *mr, struct range range);
/* The same, to end that. */
bool window_start_unbinding(struct binding *binding);
/* Waits for the adapter. The rkey is then set, or refused; it is 0 if the binding has failed. */
void window_finish(struct binding *binding);
