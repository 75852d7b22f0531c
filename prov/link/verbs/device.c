/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Finds the adapter that has an IP address, and learns its limits, habits and traffic class. */
#include "link/verbs/device.h"

#include <errno.h>
#include <fcntl.h>
#include <rdma/rdma_cma.h>
#include <semaphore.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/descriptor.h"
#include "base/log.h"
#include "base/parse.h"
#include "base/settings.h"
#include "base/thread.h"

/* DSCP 26, which RoCE fabrics usually make lossless, and "ECN-capable". */
#define ECN_CAPABLE 2
#define ROCE_TRAFFIC_CLASS (26 << 2 | ECN_CAPABLE)
#define OWN_ROUTE_MILLISECONDS 500

/* From the drivers' sources. Adapters give an IEEE number or a PCI one as their vendor's. */
static const struct {
	uint32_t vendor;
	struct quirks quirks;
} known_adapters[] = {
	{0x02c9,
	 {.resizes_cq = true, .binds_windows = true, .reports_psns = true}}, /* mlx4, mlx5 */
	{0x15b3, {.resizes_cq = true, .binds_windows = true, .reports_psns = true}},
	{0x14e4,
	 {.reports_psns = true, .loses_receives = true, .omits_last_wqe = true}}, /* bnxt_re */
	{0x19e5, {.reports_psns = true}},					  /* hns */
	{0x8086, {.resizes_cq = true}},						  /* irdma */
	{SOFT_ROCE_VENDOR,
	 {.resizes_cq = true, .binds_windows = true, .reports_psns = true, .loses_receives = true}},
};

static sem_t listed;

static void list_devices(struct task *task, bool readable)
{
	struct ibv_device **devices = ibv_get_device_list(NULL);

	if (devices)
		ibv_free_device_list(devices);
	sem_post(&listed);
}

static void list_on_service_thread(void)
{
	struct task task;

	sem_init(&listed, 0, 0);
	if (task_start(&task, -1, list_devices))
		return;
	task_schedule(&task, 0);
	while (sem_wait(&listed))
		continue;
	task_stop(&task);
}

/*
 * librdmacm 44 sorts its devices by 32 bits of their addresses, and drops them all at a removal if
 * that order is wrong. libibverbs allocates each in the thread that first lists it. So the service
 * thread is always that one, and all lie in one malloc arena.
 */
void device_list_first(void)
{
	static pthread_once_t once = PTHREAD_ONCE_INIT;

	if (!thread_is_ours())
		pthread_once(&once, list_on_service_thread);
}

void device_adopt_descriptor(int fd)
{
	fcntl(fd, F_SETFL, fcntl(fd, F_GETFL) | O_NONBLOCK);
	descriptor_mark_private(fd);
}

struct rdma_event_channel *device_open_channel(void)
{
	device_list_first();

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

struct rdma_cm_id *device_bind(const struct address *address, struct ibv_port_attr *port)
{
	struct address any_port = *address;
	union socket_address local;
	struct rdma_cm_id *id;
	int error = ENODEV;

	device_list_first();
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

/* What an administrator has set with cma_roce_tos shows in any route that names no class. */
static uint8_t host_traffic_class(const struct address *address)
{
	/* Not the device's own id, whose event of a removal these calls would swallow. */
	struct rdma_cm_id *id = device_bind(address, &(struct ibv_port_attr){0});
	uint8_t traffic_class = 0;

	if (!id)
		return 0;

	struct sockaddr_storage self = id->route.addr.src_storage;

	if (!rdma_resolve_addr(id, NULL, (struct sockaddr *)&self, OWN_ROUTE_MILLISECONDS) &&
	    !rdma_resolve_route(id, OWN_ROUTE_MILLISECONDS) && id->route.num_paths)
		traffic_class = id->route.path_rec->traffic_class;
	rdma_destroy_id(id);
	return traffic_class;
}

int device_read_class_setting(void)
{
	uint64_t value;

	if (parse_size(settings.traffic_class, &value) && value <= UINT8_MAX)
		return (int)value;
	if (*settings.traffic_class)
		log_alert(
			"FI_WEFT_TRAFFIC_CLASS=\"%.64s\" is not a number from 0 to 255; using the "
			"default",
			settings.traffic_class);
	return -1;
}

void verbs_device_set_dscp(struct link_device *base, uint8_t dscp)
{
	device_of(base)->dscp = dscp;
}

int device_traffic_class(const struct verbs_device *device)
{
	if (device->set_class >= 0)
		return device->set_class;
	if (device->dscp >= 0)
		return (uint8_t)(device->dscp << 2 | (device->roce ? ECN_CAPABLE : 0));
	return device->default_class;
}

/* Only a software device has a parent interface, whatever vendor it names. */
static bool is_software(const struct ibv_device *device)
{
	char parent[IBV_SYSFS_PATH_MAX + sizeof("/parent")];

	(void)snprintf(parent, sizeof(parent), "%s/parent", device->ibdev_path);
	return !access(parent, F_OK);
}

static void recognise(struct verbs_device *device)
{
	device->quirks = (struct quirks){0};
	for (size_t i = 0; i < ARRAY_SIZE(known_adapters); i++)
		if (known_adapters[i].vendor == device->limits.vendor_id)
			device->quirks = known_adapters[i].quirks;
	device->soft_roce = device->limits.vendor_id == SOFT_ROCE_VENDOR ||
			    is_software(device->context->device);
	device->quirks.loses_receives |= device->soft_roce;
	device->binds_windows = device->quirks.binds_windows &&
				device->limits.device_cap_flags & IBV_DEVICE_MEM_WINDOW;
}

int device_examine(struct verbs_device *device, const struct ibv_port_attr *port)
{
	errno = ibv_query_device(device->context, &device->limits);
	if (errno)
		return log_errno("query the RDMA device");
	if (!device->limits.max_qp_init_rd_atom)
		return log_error(-EOPNOTSUPP, "%s lacks RDMA reads",
				 ibv_get_device_name(device->context->device));
	recognise(device);
	device->message_max = port->max_msg_sz;
	device->roce = port->link_layer == IBV_LINK_LAYER_ETHERNET;
	device->default_class = -1;
	if (device->roce && device->set_class < 0) {
		uint8_t hosts = host_traffic_class(&device->address);

		device->default_class = hosts ? hosts : ROCE_TRAFFIC_CLASS;
	}
	return 0;
}

bool device_port_is_down(const struct verbs_device *device)
{
	struct ibv_port_attr port = {0};

	return !ibv_query_port(device->context, device->id->port_num, &port) &&
	       port.state < IBV_PORT_ACTIVE;
}

static bool is_listed(int index)
{
	struct ibv_device **devices = ibv_get_device_list(NULL);
	bool found = !devices;

	for (size_t i = 0; devices && devices[i]; i++)
		found |= ibv_get_device_index(devices[i]) == index;
	if (devices)
		ibv_free_device_list(devices);
	return found;
}

/* A list can skip a device while another is being removed, and sysfs keeps one for too long. */
static bool is_present(struct ibv_device *device)
{
	for (int look = 0; look < 2; look++)
		if (is_listed(ibv_get_device_index(device)))
			return true;
	return false;
}

/* Takes the first context off a list of librdmacm's, which then never gets it back. */
static struct ibv_context *take_first(struct ibv_context **contexts)
{
	struct ibv_context *first = contexts[0];

	for (size_t i = 0; contexts[i]; i++)
		contexts[i] = contexts[i + 1];
	return first;
}

/* Lets the kernel finish the removal. Returns whether it has closed the context's files. */
static bool hollow_out(const struct ibv_context *context)
{
	int nothing = open("/dev/null", O_RDWR | O_CLOEXEC);

	if (nothing < 0)
		return false;
	dup3(nothing, context->cmd_fd, O_CLOEXEC);
	dup3(nothing, context->async_fd, O_CLOEXEC);
	close(nothing);
	return true;
}

/*
 * Once librdmacm 44 has dropped all its devices while some exist, its next call deadlocks. It keeps
 * the entry of one that is held, so one is held for good. Devices get out of order only by coming
 * back, after a first call.
 */
void device_forget_removed(void)
{
	static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
	static struct ibv_context *held;
	static bool blocks_removal;

	pthread_mutex_lock(&mutex);

	struct ibv_context **contexts = rdma_get_devices(NULL);

	if (contexts && !held) {
		held = take_first(contexts);
		blocks_removal = held && is_software(held->device);
	}
	if (contexts)
		rdma_free_devices(contexts);
	if (blocks_removal && !is_present(held->device))
		blocks_removal = !hollow_out(held);
	pthread_mutex_unlock(&mutex);
}
