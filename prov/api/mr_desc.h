/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Recognises the descriptors of basic regions. Any other value is harmless: none is followed. */
#pragma once

#include "api/handle.h"
#include "link/remote_memory.h"

/* Its address is the descriptor of every basic region. */
extern char basic_mr_desc;

static inline bool mr_descs_are_read(const struct api_domain *domain)
{
	return domain->basic_regions && domain->network.rdma;
}

/* They matter only for a buffer that a link would register. */
ALWAYS_INLINE bool mr_desc_matters(const void *descriptors, size_t length)
{
	return descriptors && length > LINK_COPIED_MAX;
}

/* These two return FLAG_DESCRIBED or 0. */
ALWAYS_INLINE uint64_t mr_desc_flag(const void *descriptor, size_t length)
{
	return descriptor == &basic_mr_desc && length > LINK_COPIED_MAX ? FLAG_DESCRIBED : 0;
}

uint64_t mr_descs_flag(const struct handle *handle, const struct iovec *iov,
		       void *const *descriptors, size_t count);
