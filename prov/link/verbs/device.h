/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* What the links and registrations of one domain share. */
#pragma once

#include <infiniband/verbs.h>
#include <pthread.h>

#include "base/list.h"
#include "link/verbs/mr/registration.h"
#include "link/verbs/verbs.h"

struct verbs_device {
	struct link_device base;
	/* Not librdmacm's, which other libraries and forked children share, events included. */
	struct ibv_context *context;
	struct ibv_pd *pd;
	struct ibv_device_attr limits;
	size_t message_max;
	struct address address;
	bool soft_roce;
	atomic_bool failed;

	pthread_mutex_t mutex; /* guards the next two */
	struct list links;
	struct pin *flush_pin;
	uint8_t flush_byte;

	struct registrations registrations;
};

static inline struct verbs_device *device_of(struct link_device *device)
{
	return container_of(device, struct verbs_device, base);
}

/* Registers the flush target, unless that has been done. */
int device_prepare_flush(struct verbs_device *device);
/* Makes a library's descriptor non-blocking, and keeps it from forked children. */
void device_adopt_descriptor(int fd);
/* A non-blocking, private channel; NULL with errno set. */
struct rdma_event_channel *device_open_channel(void);
void device_close_channel(struct rdma_event_channel *channel);
