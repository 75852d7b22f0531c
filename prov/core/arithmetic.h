/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* The operations of fi_atomic(3), on this process's memory. */
#pragma once

#include <rdma/fi_domain.h>

#include "base/compiler.h"

/* FI_DIFF, which the headers of libfabric 1.x lack. */
#define ARITHMETIC_DIFFERENCE 19

/* An element's size, or 0 if the datatype is unknown or has no such operation. */
size_t arithmetic_size(unsigned int datatype, unsigned int operation);

/* Whether the operation takes a compare buffer. */
static inline bool arithmetic_compares(unsigned int operation)
{
	return operation >= FI_CSWAP && operation <= FI_MSWAP;
}

/*
 * Applies a valid operation to "count" elements, at any alignment. Each element is atomic among
 * this process's threads and, if it is aligned and at most 8 bytes long, among processes. result
 * takes the old values, unless it is NULL. Buffers that the operation does not use are not read,
 * and FI_ATOMIC_READ never writes to the target.
 */
void arithmetic_apply(unsigned int datatype, unsigned int operation, void *target,
		      const void *operand, const void *compare, void *result, size_t count);
