/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* A fid_nic, in one allocation with all that it points to. */
#include "api/nic.h"

#include <stdio.h>
#include <stdlib.h>

#include "api/object.h"

#define ID_SIZE sizeof("0x12345678")

struct nic {
	struct fid_nic fid;
	struct fi_device_attr device;
	struct fi_bus_attr bus;
	struct fi_link_attr link;
	struct adapter adapter;
	char vendor[ID_SIZE];
	char part[ID_SIZE];
	char revision[ID_SIZE];
};

static int close_nic(struct fid *fid)
{
	free(container_of(fid, struct nic, fid.fid));
	return 0;
}

static int control_nic(struct fid *fid, int command, void *argument)
{
	struct fid_nic **copy = argument;

	if (command != FI_DUP)
		return -FI_ENOSYS;
	*copy = nic_open(&container_of(fid, struct nic, fid.fid)->adapter);
	return *copy ? 0 : -FI_ENOMEM;
}

/* Appends to what fi_tostr() has written of an info. */
static int print_nic(const struct fid *fid, char *text, size_t size)
{
	const struct nic *nic = container_of(fid, struct nic, fid.fid);
	const struct adapter *adapter = &nic->adapter;
	size_t used = strnlen(text, size);
	char pci[4 * ID_SIZE] = "none";

	if (adapter->on_pci)
		(void)snprintf(pci, sizeof(pci), "%04x:%02x:%02x.%x", adapter->pci[0],
			       adapter->pci[1], adapter->pci[2], adapter->pci[3]);
	(void)snprintf(text + used, size - used,
		       "    nic:\n"
		       "        name: %s\n"
		       "        vendor_id: %s\n"
		       "        device_id: %s\n"
		       "        device_version: %s\n"
		       "        driver: %s\n"
		       "        firmware: %s\n"
		       "        pci: %s\n"
		       "        address: %s\n"
		       "        mtu: %zu\n"
		       "        speed: %zu\n"
		       "        state: FI_LINK_UP\n"
		       "        network_type: %s\n",
		       adapter->name, nic->vendor, nic->part, nic->revision, adapter->driver,
		       adapter->firmware, pci, adapter->gid, nic->link.mtu, nic->link.speed,
		       nic->link.network_type);
	return 0;
}

static struct fi_ops nic_ops = {
	.size = sizeof(nic_ops),
	.close = close_nic,
	.bind = UNSUPPORTED,
	.control = control_nic,
	.ops_open = UNSUPPORTED,
	.tostr = print_nic,
	.ops_set = UNSUPPORTED,
};

struct fid_nic *nic_open(const struct adapter *adapter)
{
	struct nic *nic = object_allocate(sizeof(*nic), "an adapter's description");

	if (!nic)
		return NULL;
	*nic = (struct nic){
		.fid = {.fid = {.fclass = FI_CLASS_NIC, .ops = &nic_ops},
			.device_attr = &nic->device,
			.bus_attr = &nic->bus,
			.link_attr = &nic->link},
		.device = {.name = nic->adapter.name,
			   .device_id = nic->part,
			   .device_version = nic->revision,
			   .vendor_id = nic->vendor,
			   .driver = nic->adapter.driver,
			   .firmware = nic->adapter.firmware},
		/* Only active ports are offered. */
		.link = {.address = nic->adapter.gid,
			 .mtu = adapter->mtu,
			 .speed = adapter->speed,
			 .state = FI_LINK_UP,
			 .network_type = adapter->infiniband ? "InfiniBand" : "Ethernet"},
		.adapter = *adapter};
	if (adapter->on_pci)
		nic->bus = (struct fi_bus_attr){
			FI_BUS_PCI,
			{{adapter->pci[0], adapter->pci[1], adapter->pci[2], adapter->pci[3]}}};
	(void)snprintf(nic->vendor, ID_SIZE, "0x%04x", adapter->vendor);
	(void)snprintf(nic->part, ID_SIZE, "0x%04x", adapter->part);
	(void)snprintf(nic->revision, ID_SIZE, "0x%x", adapter->revision);
	return &nic->fid;
}
