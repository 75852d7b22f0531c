/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Memory of the one device that its peers can reach. */
#pragma once

#include "pair.h"

static inline struct link_mr *expose(void *address, size_t length, bool read, bool write)
{
	return verbs_rdma.expose(device, address, length,
				 (read ? EXPOSE_READ : 0) | (write ? EXPOSE_WRITE : 0));
}

static inline uint64_t address_in(const struct link_mr *mr, const void *byte)
{
	return link_address(mr->tag, (uintptr_t)byte);
}
