/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * The life of a device. Its context opens at the first use, closes once the adapter has failed and
 * every link has let go of it, and opens again when the adapter is back. Soft-RoCE finishes a
 * removal only when all that a process had on it is closed.
 */
#include <errno.h>
#include <stdlib.h>

#include "base/descriptor.h"
#include "base/log.h"
#include "link/verbs/parts.h"

/* Between attempts to open an adapter that is away. */
#define ATTEMPT_PAUSE (50 * MILLISECOND)
#define RETURN_INTERVAL (200 * MILLISECOND)
/* No query gives the longest memory window. mlx5 refuses to bind more than 2 GiB. */
#define LOAN_MAX GIB

static int try_opening(struct verbs_device *device);

static void close_context(struct verbs_device *device)
{
	if (device->pd) {
		binder_clear(&device->binder);
		registrations_leave(device);
		ibv_dealloc_pd(device->pd);
	}
	if (device->context) {
		descriptor_unmark_private(device->context->cmd_fd);
		descriptor_unmark_private(device->context->async_fd);
		ibv_close_device(device->context);
	}
	if (device->id)
		rdma_destroy_id(device->id);
	device->pd = NULL;
	device->context = NULL;
	device->id = NULL;
}

static void look_after(struct task *task, bool readable)
{
	struct verbs_device *device = container_of(task, struct verbs_device, keeper);
	struct rdma_cm_event *event;

	while (readable && !rdma_get_cm_event(device->channel, &event)) {
		bool removed = event->event == RDMA_CM_EVENT_DEVICE_REMOVAL;

		rdma_ack_cm_event(event);
		if (removed)
			events_fail_device(device);
	}
	pthread_mutex_lock(&device->mutex);
	if (device->failed && !device->holders) {
		close_context(device);
		device_forget_removed();
		device->failed = false;
		device->lost = true;
	} else if (device->lost) {
		device->lost = try_opening(device);
	}
	if (device->lost)
		task_schedule(task, clock_now() + RETURN_INTERVAL);
	pthread_mutex_unlock(&device->mutex);
}

/* An id that is bound to the adapter hears of its removal, which Soft-RoCE tells nobody else. */
static int watch_for_removal(struct verbs_device *device)
{
	if (!device->channel) {
		device->channel = device_open_channel();
		if (!device->channel)
			return log_errno("open the RDMA connection manager");

		int error = task_start(&device->keeper, device->channel->fd, look_after);

		if (error) {
			device_close_channel(device->channel);
			device->channel = NULL;
			return error;
		}
	}
	return rdma_migrate_id(device->id, device->channel) ? log_errno("watch the RDMA device")
							    : 0;
}

static int open_context(struct verbs_device *device)
{
	struct ibv_port_attr port = {0};

	device->id = device_bind(&device->address, &port);
	if (!device->id && (errno == ENODEV || errno == EADDRNOTAVAIL)) {
		log_info("no RDMA device has the address %s", address_text(&device->address).text);
		return -ENODEV;
	}
	if (!device->id)
		return log_errno("find the RDMA device of an address");
	device->context = ibv_open_device(device->id->verbs->device);
	if (!device->context)
		return log_errno("open the RDMA device");
	descriptor_mark_private(device->context->cmd_fd);
	device_adopt_descriptor(device->context->async_fd);

	int error = device_examine(device, &port);

	if (error)
		return error;
	device->pd = ibv_alloc_pd(device->context);
	return device->pd ? watch_for_removal(device) : log_errno("allocate a protection domain");
}

static int try_opening(struct verbs_device *device)
{
	if (clock_now() < device->next_attempt)
		return -ENODEV;

	int error = open_context(device);

	if (error)
		close_context(device);
	if (error == -ENODEV)
		device->next_attempt = clock_now() + ATTEMPT_PAUSE;
	return error;
}

int device_hold(struct verbs_device *device)
{
	pthread_mutex_lock(&device->mutex);

	int error = device->failed || device->lost ? -ENODEV
		    : device->context		   ? 0
						   : try_opening(device);

	device->holders += !error;
	pthread_mutex_unlock(&device->mutex);
	return error;
}

void device_drop(struct verbs_device *device)
{
	pthread_mutex_lock(&device->mutex);
	if (!--device->holders && device->failed)
		task_schedule(&device->keeper, 0);
	pthread_mutex_unlock(&device->mutex);
}

int verbs_device_open(const struct address *address, struct link_device *first,
		      struct link_device **opened)
{
	struct verbs_device *device = calloc(1, sizeof(*device));

	if (!device)
		return log_error(-ENOMEM, "out of memory for an RDMA device");
	device->base.type = &verbs_link_type;
	device->address = *address;
	device->address.port = 0;
	device->set_class = first ? device_of(first)->set_class : device_read_class_setting();
	device->dscp = -1;
	device->loan_max = LOAN_MAX;
	pthread_mutex_init(&device->mutex, NULL);
	list_init(&device->links);
	binder_open(&device->binder);

	int error = registrations_join(device, first ? device_of(first) : NULL);

	if (!error && !first)
		error = try_opening(device);
	if (error == -ENODEV)
		log_warn("cannot find the RDMA device of the domain's address");
	if (error)
		verbs_device_close(&device->base);
	else
		*opened = &device->base;
	return error;
}

void verbs_device_close(struct link_device *base)
{
	struct verbs_device *device = device_of(base);

	if (device->channel)
		task_stop(&device->keeper);
	close_context(device);
	if (device->registrations && !base->rail)
		registrations_close(device->registrations);
	if (device->channel)
		device_close_channel(device->channel);
	pthread_mutex_destroy(&device->mutex);
	free(device);
}
