/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* The checks of weft doctor. Each reports through finding(). */
#pragma once

#include "weft/oob.h"

/* An active RDMA port that has an IP address, and that FI_WEFT_DEVICES allows. */
struct rdma_port {
	char name[80];
	char address[INET6_ADDRSTRLEN];
};

struct rdma_ports {
	struct rdma_port *items; /* the caller frees them */
	size_t count;
};

/* Leaves the valid values in "settings". */
void check_settings(void);
/* Returns whether libfabric can be made to find weft, and then leaves the environment so. */
bool check_provider(uint64_t timeout);
struct rdma_ports check_devices(void);
void check_exposure(bool rdma);
void check_limits(bool rdma);
void check_permissions(bool rdma, uint64_t timeout);
/* All of the above. Returns what check_provider() does. */
bool check_host(struct rdma_ports *ports, uint64_t limit);
/* Passes messages between two processes of this host, on each link that the settings allow. */
void check_links(const struct rdma_ports *ports, uint64_t timeout);
/* Passes messages to the partner, from the address unless it is NULL. */
void check_pair(struct oob *oob, const char *address, bool rdma, uint64_t timeout);
