/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Reads an operation's array of descriptors, which a program need not have set. */
#include "api/mr_desc.h"

#include "base/iov.h"
#include "memory/probe.h"

char basic_mr_desc;

uint64_t mr_descs_flag(const struct handle *handle, const struct iovec *iov,
		       void *const *descriptors, size_t count)
{
	if (!mr_descs_are_read(handle->domain) || !iov || count > IOV_LIMIT ||
	    !mr_desc_matters(descriptors, iov_length(iov, count)) ||
	    (uintptr_t)descriptors % sizeof(*descriptors) ||
	    !probe_range((uintptr_t)descriptors, count * sizeof(*descriptors), false))
		return 0;
	for (size_t i = 0; i < count; i++)
		if (descriptors[i] != &basic_mr_desc)
			return 0;
	return FLAG_DESCRIBED;
}
