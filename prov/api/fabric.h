/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* fi_fabric(3). */
#pragma once

#include "api/object.h"

struct api_fabric {
	struct fid_fabric fabric;
	pid_t opener;
	user_count users;
	uint32_t version; /* of the API that the application uses */
	char name[FI_NAME_MAX];
};

int fabric_open(struct fi_fabric_attr *attributes, struct fid_fabric **result, void *context);
/* NULL for NULL, and for another provider's fabric. */
struct api_fabric *fabric_of(struct fid_fabric *fabric);
bool fabrics_are_open(void);
