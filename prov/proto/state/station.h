/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* A name, and the listeners at it. A station's mutex comes before its engines' locks. */
#pragma once

#include <pthread.h>

#include "base/service.h"
#include "link/link.h"
#include "proto/proto.h"

struct station {
	struct address address;
	enum fi_ep_type type;
	uint64_t job;		 /* a digest of the auth key; 0 without one */
	unsigned int link_kinds; /* a bit for each */
	struct listeners *listeners;
	_Atomic uint64_t heard_at[LINK_KINDS]; /* the last request or answer on each link */

	/* Of one that accepted connections share. The domain's mutex guards the last two. */
	struct domain *domain;
	struct list domain_node;
	size_t users;

	pthread_mutex_t mutex;	   /* guards the rest */
	struct event_queue *queue; /* of a passive station */
	struct fid *fid;
	struct list callers; /* whose connection data is not yet whole */
	size_t caller_count;
	struct list engines; /* the newest first */
};
