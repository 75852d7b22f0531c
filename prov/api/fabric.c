/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* A fabric: a subnet's name, and the parent of the objects that have no domain. */
#include "api/fabric.h"

#include <stdio.h>

#include "api/domain.h"
#include "api/eq.h"
#include "api/passive.h"

static atomic_size_t open_fabrics;

static int fabric_close(struct fid *fid)
{
	struct api_fabric *fabric = container_of(fid, struct api_fabric, fabric.fid);

	if (object_is_inherited(fabric->opener))
		return 0;

	int error = object_check_unused(&fabric->users, "a fabric");

	if (error)
		return error;
	connreqs_reject_all(fabric);
	free(fabric);
	open_fabrics--;
	return 0;
}

static int open_domain_with_flags(struct fid_fabric *fabric, struct fi_info *info,
				  struct fid_domain **domain, uint64_t flags, void *context)
{
	int error = object_check_flags(flags, 0, "fi_domain2()");

	return error ? error : api_domain_open(fabric, info, domain, context);
}

static struct fi_ops fabric_fid_ops = OBJECT_OPS(fabric_close, UNSUPPORTED, UNSUPPORTED);

static struct fi_ops_fabric fabric_ops = {
	.size = sizeof(fabric_ops),
	.domain = api_domain_open,
	.passive_ep = passive_open,
	.eq_open = eq_open,
	.wait_open = wait_set_open,
	.trywait = wait_try,
	.domain2 = open_domain_with_flags,
};

int fabric_open(struct fi_fabric_attr *attributes, struct fid_fabric **result, void *context)
{
	struct api_fabric *fabric = object_allocate(sizeof(*fabric), "a fabric");

	if (!fabric)
		return -FI_ENOMEM;
	fabric->fabric.fid = (struct fid){FI_CLASS_FABRIC, context, &fabric_fid_ops};
	fabric->fabric.ops = &fabric_ops;
	fabric->opener = getpid();
	fabric->version = attributes->api_version;
	if (attributes->name)
		(void)snprintf(fabric->name, sizeof(fabric->name), "%s", attributes->name);
	open_fabrics++;
	*result = &fabric->fabric;
	return 0;
}

bool fabrics_are_open(void)
{
	return open_fabrics;
}

struct api_fabric *fabric_of(struct fid_fabric *fabric)
{
	if (!fabric || fabric->ops != &fabric_ops)
		return NULL;
	return container_of(fabric, struct api_fabric, fabric);
}
