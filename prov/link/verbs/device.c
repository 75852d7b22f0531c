/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Finds and opens the adapter that has an IP address. */
#include "link/verbs/device.h"

#include <errno.h>
#include <fcntl.h>
#include <rdma/rdma_cma.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/descriptor.h"
#include "base/log.h"
#include "link/adapter.h"

#define SOFT_ROCE_VENDOR 0xffffff

void device_adopt_descriptor(int fd)
{
	fcntl(fd, F_SETFL, fcntl(fd, F_GETFL) | O_NONBLOCK);
	descriptor_mark_private(fd);
}

struct rdma_event_channel *device_open_channel(void)
{
	struct rdma_event_channel *channel = rdma_create_event_channel();

	if (channel)
		device_adopt_descriptor(channel->fd);
	return channel;
}

void device_close_channel(struct rdma_event_channel *channel)
{
	descriptor_unmark_private(channel->fd);
	rdma_destroy_event_channel(channel);
}

/* Lets the kernel pick the device and its port. NULL with errno set. */
static struct rdma_cm_id *bind_to_device(const struct address *address, struct ibv_port_attr *port)
{
	struct address any_port = *address;
	union socket_address local;
	struct rdma_cm_id *id;
	int error = ENODEV;

	any_port.port = 0;
	address_to_socket(&any_port, &local);
	if (rdma_create_id(NULL, &id, NULL, RDMA_PS_TCP))
		return NULL;
	if (rdma_bind_addr(id, &local.any))
		error = errno;
	else if (id->verbs && id->verbs->device->transport_type == IBV_TRANSPORT_IB)
		error = ibv_query_port(id->verbs, id->port_num, port);
	if (!error)
		return id;
	rdma_destroy_id(id);
	errno = error;
	return NULL;
}

bool adapter_find(const struct address *address, char name[ADAPTER_NAME_MAX])
{
	struct ibv_port_attr port = {0};

	if (address_is_loopback(address) || address_is_wildcard(address) ||
	    access("/dev/infiniband/rdma_cm", R_OK | W_OK))
		return false;

	struct rdma_cm_id *id = bind_to_device(address, &port);

	if (!id)
		return false;
	if (port.state == IBV_PORT_ACTIVE)
		snprintf(name, ADAPTER_NAME_MAX, "%s", ibv_get_device_name(id->verbs->device));
	rdma_destroy_id(id);
	return port.state == IBV_PORT_ACTIVE;
}

static int open_context(struct verbs_device *device)
{
	struct ibv_port_attr port = {0};
	struct rdma_cm_id *id = bind_to_device(&device->address, &port);

	if (!id)
		return log_errno("find the RDMA device of the domain's address");
	device->message_max = port.max_msg_sz;
	device->context = ibv_open_device(id->verbs->device);

	int error = device->context ? 0 : log_errno("open the RDMA device");

	rdma_destroy_id(id);
	if (!device->context)
		return error;
	descriptor_mark_private(device->context->cmd_fd);
	device_adopt_descriptor(device->context->async_fd);

	errno = ibv_query_device(device->context, &device->limits);
	if (errno)
		return log_errno("query the RDMA device");
	if (!device->limits.max_srq || !device->limits.max_qp_init_rd_atom)
		return log_error(-EOPNOTSUPP, "%s lacks shared receive queues or RDMA reads",
				 ibv_get_device_name(device->context->device));
	device->soft_roce = device->limits.vendor_id == SOFT_ROCE_VENDOR;
	device->pd = ibv_alloc_pd(device->context);
	return device->pd ? 0 : log_errno("allocate a protection domain");
}

int verbs_device_open(const struct address *address, struct link_device **opened)
{
	struct verbs_device *device = calloc(1, sizeof(*device));

	if (!device)
		return log_error(-ENOMEM, "out of memory for an RDMA device");
	device->base.type = &verbs_link_type;
	device->address = *address;
	device->address.port = 0;
	pthread_mutex_init(&device->mutex, NULL);
	list_init(&device->links);
	registration_start();

	int error = open_context(device);

	if (error)
		verbs_device_close(&device->base);
	else
		*opened = &device->base;
	return error;
}

void verbs_device_close(struct link_device *base)
{
	struct verbs_device *device = device_of(base);

	registrations_close(device);
	if (device->flush_pin)
		registration_close(device->flush_pin);
	if (device->pd)
		ibv_dealloc_pd(device->pd);
	if (device->context) {
		descriptor_unmark_private(device->context->cmd_fd);
		descriptor_unmark_private(device->context->async_fd);
		ibv_close_device(device->context);
	}

	pthread_mutex_destroy(&device->mutex);
	free(device);
}

int device_prepare_flush(struct verbs_device *device)
{
	pthread_mutex_lock(&device->mutex);
	if (!device->flush_pin)
		device->flush_pin = registration_open(device, &device->flush_byte, 1,
						      IBV_ACCESS_REMOTE_READ, PIN_FOR_BUFFERS);

	int error = device->flush_pin ? 0 : -errno;

	pthread_mutex_unlock(&device->mutex);
	return error;
}

void verbs_device_flush_target(struct link_device *base, uint64_t *address, uint32_t *rkey)
{
	struct verbs_device *device = device_of(base);

	pthread_mutex_lock(&device->mutex);
	*address = (uintptr_t)&device->flush_byte;
	*rkey = device->flush_pin ? device->flush_pin->base.rkey : 0;
	pthread_mutex_unlock(&device->mutex);
}
