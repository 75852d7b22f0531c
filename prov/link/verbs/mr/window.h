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

/* A caller's hold on a window, under the binder's mutex. */
struct binding {
	struct memory_window *window; /* NULL once it has gone */
	_Atomic uint32_t *rkey;	      /* which is then set to 0 */
};

void binder_open(struct binder *binder);
/* Ends all bindings. Before the device's registrations go, which a bound window would keep. */
void binder_clear(struct binder *binder);
/* Lets peers read a range of a registration, on a device that is held, and sets the rkey. */
bool window_bind(struct verbs_device *device, struct ibv_mr *mr, struct range range,
		 struct binding *binding);
/* When this returns, the rkey is refused. */
void window_unbind(struct verbs_device *device, struct binding *binding);
