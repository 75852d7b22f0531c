/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Passive endpoints, and the connection requests that they hand to the application. */
#pragma once

#include "api/eq.h"
#include "api/network.h"
#include "proto/proto.h"

/* An info's handle in an FI_CONNREQ event. */
struct connreq {
	struct fid fid;
	struct list node;
	struct api_fabric *fabric;
	struct caller *caller; /* NULL once it has been answered */
	struct address from;
	struct address listener;
	bool rdma; /* whether the listener's address has a device */
	bool held; /* by an endpoint, which then frees it */
};

int passive_open(struct fid_fabric *fabric, struct fi_info *info, struct fid_pep **result,
		 void *context);
/*
 * For an endpoint that opens with an info's handle: gives it the request or the passive endpoint's
 * station that this is. Any other handle gives neither, and is not followed.
 */
int passive_hand_over(struct fid *handle, const struct network *network, struct connreq **connreq,
		      struct station **station);
/* Cuts *length to CONNECTION_DATA_SIZE, as fi_cm(3) asks. -FI_EINVAL for data at NULL. */
int connection_fit_data(const void *data, size_t *length);

/* A new info for an FI_CONNREQ event, or NULL when memory has run out. */
struct fi_info *connreq_describe(struct event *event);
/* For an FI_CONNREQ event that nobody will read. */
void connreq_withdraw(struct event *event);
/* NULL if it has been answered. */
struct caller *connreq_take_caller(struct connreq *connreq);
/* By the endpoint that holds it. Refuses a caller who still waits. */
void connreq_release(struct connreq *connreq);
void connreqs_reject_all(struct api_fabric *fabric);
