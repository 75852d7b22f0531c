/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* The checks of weft doctor. Each reports through finding(). */
#pragma once

#include <rdma/fi_ext_weft.h>

#include "weft/doctor/meeting.h"

/* An active RDMA port that has an IP address, and that FI_WEFT_DEVICES allows. */
struct rdma_port {
	char name[80];
	char address[INET6_ADDRSTRLEN];
	char interface[64];
	uint8_t prefix_length;
	uint8_t infiniband;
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
/* A meeting's work: checked messages of every size, and some timed ones. */
bool messages_exchange(struct meeting *meeting, struct oob *oob);
/* Runs a meeting whose work ends in that. Reports a success, and leaves a failure to the caller. */
bool messages_check(struct meeting meeting, const char *topic, const char *where,
		    struct errand *errand);
/* Passes messages to the host that the meeting is with: as the provider likes, and on each path. */
void check_pair(struct meeting meeting, const struct rdma_ports *ports);
