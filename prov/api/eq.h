/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* fi_eq(3). */
#pragma once

#include "api/wait.h"
#include "core/event_queue.h"
#include "proto/proto.h"

struct api_eq {
	struct fid_eq eq;
	struct event_queue queue;
	struct waitable waitable;
	struct api_fabric *fabric;
	pthread_mutex_t reading; /* keeps an event that is taken and put back in its place */
	uint8_t error_data[CONNECTION_DATA_SIZE]; /* the last error's err_data */
};

int eq_open(struct fid_fabric *fabric, struct fi_eq_attr *attributes, struct fid_eq **result,
	    void *context);
/* Makes *slot, which must be empty, a user of the event queue. */
int eq_bind(struct api_eq **slot, struct fid *fid);
/* Takes NULL too. */
void eq_release(struct api_eq *eq);
/* Drops the unread events about an object that is closing, and refuses their callers. */
void eq_withdraw(struct api_eq *eq, struct fid *fid);
/* Reports the end of an asynchronous control operation. */
void eq_complete(struct api_eq *eq, uint32_t type, struct fid *fid, void *context, uint64_t data);
