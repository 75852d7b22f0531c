/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* What fi_getinfo() needs to know of this host's RDMA adapters, before any link is open. */
#pragma once

#include "base/address.h"

#define ADAPTER_NAME_MAX 64

/* One port of an RDMA device. Text that is not known is empty. */
struct adapter {
	char name[ADAPTER_NAME_MAX];
	char driver[ADAPTER_NAME_MAX];
	char firmware[ADAPTER_NAME_MAX];
	char gid[INET6_ADDRSTRLEN];
	uint32_t vendor;
	uint32_t part;
	uint32_t revision;
	unsigned int port;
	unsigned int mtu;
	uint64_t speed; /* bits a second */
	bool infiniband;
	bool on_pci;
	unsigned int pci[4]; /* domain, bus, device and function */
	int numa_node;	     /* or -1 */
};

/* Best before any other library of the process lists them. It may start the service thread. */
void adapters_list(void);
/* Whether an RDMA device with an active port has this IP address. Quiet, and quick without one. */
bool adapter_find(const struct address *address, char name[ADAPTER_NAME_MAX]);
/* The same, for an address of this interface. */
bool adapter_describe(const struct address *address, const char *interface,
		      struct adapter *adapter);
