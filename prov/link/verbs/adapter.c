/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Finds the port that has an IP address, and describes it. */
#include "link/adapter.h"

#include <arpa/inet.h>
#include <limits.h>
#include <rdma/rdma_cma.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/path.h"
#include "link/verbs/device.h"

struct path {
	char text[PATH_MAX];
};

static PRINTF_LIKE(1, 2) struct path path_of(const char *format, ...)
{
	struct path path;
	va_list arguments;

	va_start(arguments, format);
	(void)vsnprintf(path.text, sizeof(path.text), format, arguments);
	va_end(arguments);
	return path;
}

static bool has_connection_manager(void)
{
	return !access("/dev/infiniband/rdma_cm", R_OK | W_OK);
}

void adapters_list(void)
{
	if (has_connection_manager())
		device_list_first();
}

static struct rdma_cm_id *bind_if_active(const struct address *address, struct ibv_port_attr *port)
{
	if (address_is_loopback(address) || address_is_wildcard(address) ||
	    !has_connection_manager())
		return NULL;

	struct rdma_cm_id *id = device_bind(address, port);

	if (!id || port->state == IBV_PORT_ACTIVE)
		return id;
	rdma_destroy_id(id);
	return NULL;
}

bool adapter_find(const struct address *address, char name[ADAPTER_NAME_MAX])
{
	struct rdma_cm_id *id = bind_if_active(address, &(struct ibv_port_attr){0});

	if (!id)
		return false;
	(void)snprintf(name, ADAPTER_NAME_MAX, "%s", ibv_get_device_name(id->verbs->device));
	rdma_destroy_id(id);
	return true;
}

/* Reads "0000:3b:00.1". */
static bool parse_pci(const char *text, unsigned int pci[4])
{
	for (const char *ends = "::.";; ends++) {
		char *end;

		*pci++ = strtoul(text, &end, 16);
		if (end == text || *end != *ends)
			return false;
		if (!*ends)
			return true;
		text = end + 1;
	}
}

/* Finds the PCI function at or above a device in sysfs, as a subfunction or virtio has it. */
static bool locate(const char *device, struct adapter *adapter)
{
	char directory[PATH_MAX];
	char node[16];

	if (!realpath(device, directory))
		return false;
	for (char *slash; (slash = strrchr(directory, '/')); *slash = '\0') {
		if (parse_pci(slash + 1, adapter->pci)) {
			path_read_line(path_of("%s/numa_node", directory).text, node, sizeof(node));
			adapter->numa_node = *node ? (int)strtol(node, NULL, 10) : -1;
			return true;
		}
	}
	return false;
}

static void read_sysfs(const char *directory, const char *interface, struct adapter *adapter)
{
	char text[PATH_MAX];

	/* Such as "2.5 Gb/sec (1X SDR)". The application's locale may have another point. */
	path_read_line(path_of("%s/ports/%u/rate", directory, adapter->port).text, text,
		       sizeof(text));

	char *fraction;
	uint64_t gigabits = strtoull(text, &fraction, 10);

	adapter->speed = (10 * gigabits + (*fraction == '.' ? 5 : 0)) * 100000000;
	if (realpath(path_of("%s/device/driver", directory).text, text))
		(void)snprintf(adapter->driver, sizeof(adapter->driver), "%s",
			       strrchr(text, '/') + 1);
	else if (adapter->vendor == SOFT_ROCE_VENDOR)
		memcpy(adapter->driver, "rdma_rxe", sizeof("rdma_rxe"));
	/* A software device is where its interface is. */
	adapter->on_pci = locate(path_of("%s/device", directory).text, adapter) ||
			  locate(path_of("/sys/class/net/%.*s/device", (int)strcspn(interface, ":"),
					 interface)
					 .text,
				 adapter);
}

bool adapter_describe(const struct address *address, const char *interface, struct adapter *adapter)
{
	struct ibv_port_attr port = {0};
	struct ibv_device_attr device = {0};
	struct rdma_cm_id *id = bind_if_active(address, &port);

	if (!id)
		return false;
	ibv_query_device(id->verbs, &device);
	*adapter = (struct adapter){.vendor = device.vendor_id,
				    .part = device.vendor_part_id,
				    .revision = device.hw_ver,
				    .port = id->port_num,
				    .mtu = 128U << port.active_mtu,
				    .infiniband = port.link_layer != IBV_LINK_LAYER_ETHERNET,
				    .numa_node = -1};
	(void)snprintf(adapter->name, sizeof(adapter->name), "%s",
		       ibv_get_device_name(id->verbs->device));
	(void)snprintf(adapter->firmware, sizeof(adapter->firmware), "%.63s", device.fw_ver);
	inet_ntop(AF_INET6, &id->route.addr.addr.ibaddr.sgid, adapter->gid, sizeof(adapter->gid));
	read_sysfs(id->verbs->device->ibdev_path, interface, adapter);
	rdma_destroy_id(id);
	return true;
}
