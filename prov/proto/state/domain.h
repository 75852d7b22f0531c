/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* What a domain's engines have in common. Its mutex comes before any engine's lock. */
#pragma once

#include "base/lock.h"
#include "proto/state/rma.h"

struct domain {
	struct link_device *devices[LINK_KINDS]; /* NULL for a link that it may not use */
	bool manual_progress;
	struct domain_rma rma;
	/* The lock of its shared inboxes and its shared worker, and so of all their engines. */
	struct lock shared_lock;

	pthread_mutex_t mutex; /* guards the rest */
	struct list engines;
	struct list inboxes;	      /* the shared ones */
	struct list stations;	      /* those that accepted connections share */
	struct worker *shared_worker; /* of its FI_EP_MSG engines */
};
