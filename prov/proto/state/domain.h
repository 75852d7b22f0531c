/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* What a domain's engines have in common. Its mutex comes before any engine's lock. */
#pragma once

#include "base/lock.h"
#include "base/service.h"
#include "proto/state/rma.h"

/* Where all of a domain's sessions can be dialled on an interface other than its own. */
struct lane_listener {
	struct task task;
	struct link_listener *listener; /* NULL until it is open */
	struct address address;
	struct domain *domain;
	uint8_t interface;
	uint64_t retry_at;
};

struct interface {
	struct interface_attributes attributes;
	struct link_device *devices[LINK_KINDS]; /* NULL for a link that it may not use */
	struct lane_listener listeners[LINK_KINDS];
	atomic_bool lost; /* the user has been told so, and no lane has opened on it since */
};

struct domain {
	bool manual_progress;
	struct domain_rma rma;
	/* The lock of its shared inboxes and its shared worker, and so of all their engines. */
	struct lock shared_lock;

	pthread_mutex_t mutex; /* guards the rest */
	struct list engines;
	struct list inboxes;	      /* the shared ones */
	struct list stations;	      /* those that accepted connections share */
	struct worker *shared_worker; /* of its FI_EP_MSG engines */

	pthread_mutex_t listeners_mutex; /* comes after any engine's lock */
	void (*serve_lanes)(struct task *task, bool readable);
	unsigned int interface_count;
	struct interface interfaces[];
};

/* The device of the domain's own address, or NULL. */
static inline struct link_device *domain_device(const struct domain *domain, enum link_kind kind)
{
	return domain->interfaces->devices[kind];
}

/* 0 on a link without RDMA. */
static inline uint32_t device_beacon_rkey(struct link_device *device)
{
	return device && device->type->rdma ? device->type->rdma->beacon_rkey(device) : 0;
}
