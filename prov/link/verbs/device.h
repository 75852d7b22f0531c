/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* One of a domain's adapters, which its links and registrations share. */
#pragma once

#include <infiniband/verbs.h>
#include <pthread.h>

#include "base/list.h"
#include "link/verbs/mr/registration.h"
#include "link/verbs/mr/window.h"
#include "link/verbs/verbs.h"

#define SOFT_ROCE_VENDOR 0xffffff

/* What no query tells of an adapter. All false is right for an unknown one. */
struct quirks {
	bool resizes_cq;     /* and keeps the old ring if that fails */
	bool binds_windows;  /* of type 1, by a work request, if it says that it has them */
	bool reports_psns;   /* ibv_query_qp() reads rq_psn from the adapter */
	bool loses_receives; /* a failing queue pair may keep an SRQ's buffer, with no completion */
	bool omits_last_wqe; /* a queue pair that fails by itself gives no last-WQE event */
};

struct verbs_device {
	struct link_device base;
	struct address address;
	struct registrations *registrations; /* the domain's */
	int set_class;			     /* FI_WEFT_TRAFFIC_CLASS, or -1 */
	int dscp;			     /* the application's, or -1 */
	size_t loan_max;

	/* These stay as they are while the device is held. */
	struct ibv_context *context; /* not librdmacm's, which other libraries and children share */
	struct ibv_pd *pd;
	struct rdma_cm_id *id; /* bound to the address */
	struct ibv_device_attr limits;
	size_t message_max;
	struct quirks quirks;
	bool soft_roce;
	bool roce;
	bool binds_windows;
	int default_class; /* or -1, to leave it to the path */

	struct binder binder;
	atomic_bool failed;	  /* until its context has closed */
	atomic_bool route_failed; /* for the last queue pair that was connected */
	atomic_uint qp_count;
	_Atomic uint64_t short_at; /* when it last had no more queue pairs; 0 if never */

	pthread_mutex_t mutex; /* guards the rest, and the context's opening and closing */
	struct list links;
	unsigned int holders;
	bool lost;	       /* and so only the keeper opens it again: device.c says why */
	uint64_t next_attempt; /* to open it */
	struct rdma_event_channel *channel; /* the id's, which the keeper reads */
	struct task keeper;
};

static inline struct verbs_device *device_of(struct link_device *device)
{
	return container_of(device, struct verbs_device, base);
}

/* context.c. Keeps the context open, and opens it if need be. -ENODEV while the adapter is away. */
int device_hold(struct verbs_device *device);
void device_drop(struct verbs_device *device);

/* device.c. Takes note of the limits and habits of a context that has just opened. */
int device_examine(struct verbs_device *device, const struct ibv_port_attr *port);
/* FI_WEFT_TRAFFIC_CLASS, or -1. */
int device_read_class_setting(void);
/* Of a device that is held. -1 leaves it to the path. */
int device_traffic_class(const struct verbs_device *device);
/* Of a device that is held. A system call. */
bool device_port_is_down(const struct verbs_device *device);
/* Has librdmacm close its own contexts on removed adapters, each with its last id. */
void device_forget_removed(void);
/* Has the service thread list the devices, if it has not yet. */
void device_list_first(void);
/* Lets the kernel find the device and the port that have an address. NULL with errno set. */
struct rdma_cm_id *device_bind(const struct address *address, struct ibv_port_attr *port);
/* Makes a library's descriptor non-blocking, and keeps it from forked children. */
void device_adopt_descriptor(int fd);
/* A non-blocking, private channel; NULL with errno set. */
struct rdma_event_channel *device_open_channel(void);
void device_close_channel(struct rdma_event_channel *channel);
