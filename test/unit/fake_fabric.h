/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Stands in for libfabric's log and parameters, the only parts of it that the base layer uses. */
#pragma once

#include <stdbool.h>

#include <rdma/providers/fi_log.h>
#include <rdma/providers/fi_prov.h>

struct fake_fabric {
	struct fi_provider provider;
	bool logging;
	char logged[1024];    /* the latest line */
	char requested[1024]; /* the names of the parameters that were read */
	char *value;	      /* of every parameter */
};

extern struct fake_fabric fake_fabric;
