/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* What the links and registrations of one domain share. */
#pragma once

#include <infiniband/verbs.h>
#include <pthread.h>

#include "base/list.h"
#include "link/verbs/mr/registration.h"
#include "link/verbs/verbs.h"

#define SOFT_ROCE_VENDOR 0xffffff

/* What no query tells of an adapter. All false is right for an unknown one. */
struct quirks {
	bool resizes_cq;     /* and keeps the old ring if that fails */
	bool reports_psns;   /* ibv_query_qp() reads rq_psn from the adapter */
	bool loses_receives; /* a failing queue pair may keep an SRQ's buffer, with no completion */
	bool omits_last_wqe; /* a queue pair that fails by itself gives no last-WQE event */
};

struct verbs_device {
	struct link_device base;
	/* Not librdmacm's, which other libraries and forked children share, events included. */
	struct ibv_context *context;
	struct ibv_pd *pd;
	struct ibv_device_attr limits;
	size_t message_max;
	struct address address;
	struct quirks quirks;
	bool soft_roce;
	bool roce;
	bool class_is_set;	  /* by FI_WEFT_TRAFFIC_CLASS */
	int traffic_class;	  /* or -1, to leave it to the path */
	atomic_bool reports_psns; /* as the quirk says, or as it has been seen to */
	atomic_bool failed;
	atomic_uint qp_count;
	_Atomic uint64_t short_at; /* when it last had no more queue pairs; 0 if never */

	pthread_mutex_t mutex; /* guards the list */
	struct list links;

	struct registrations registrations;
};

static inline struct verbs_device *device_of(struct link_device *device)
{
	return container_of(device, struct verbs_device, base);
}

/* Lets the kernel find the device and the port that have an address. NULL with errno set. */
struct rdma_cm_id *device_bind(const struct address *address, struct ibv_port_attr *port);
/* Makes a library's descriptor non-blocking, and keeps it from forked children. */
void device_adopt_descriptor(int fd);
/* A non-blocking, private channel; NULL with errno set. */
struct rdma_event_channel *device_open_channel(void);
void device_close_channel(struct rdma_event_channel *channel);
