/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Copies between flat buffers and I/O vectors. */
#pragma once

#include <string.h>
#include <sys/uio.h>

#include "base/compiler.h"

/* memcpy(), at its usual speed wherever the two lie in their pages. */
void copy_long(char *to, const char *from, size_t length);

/* memcpy() without the call for up to 16 bytes. With length 0 the pointers may be NULL. */
ALWAYS_INLINE void copy_bytes(void *destination, const void *source, size_t length)
{
	char *to = destination;
	const char *from = source;

	if (likely(length == 8)) {
		memcpy(to, from, 8);
	} else if (length - 8 <= 8) {
		memcpy(to, from, 8);
		memcpy(to + length - 8, from + length - 8, 8);
	} else if (length) {
		copy_long(to, from, length);
	}
}

/* SIZE_MAX if the sum overflows. */
static inline size_t iov_length(const struct iovec *iov, size_t count)
{
	size_t length = 0;

	for (size_t i = 0; i < count; i++)
		if (__builtin_add_overflow(length, iov[i].iov_len, &length))
			return SIZE_MAX;
	return length;
}

/* The contiguous bytes from offset on; none if offset lies at or past the end. */
struct iovec iov_piece(const struct iovec *iov, size_t count, size_t offset);
/* The same, but at most "limit" of them. */
struct iovec iov_slice(const struct iovec *iov, size_t count, size_t offset, size_t limit);
/* These two stop at the vector's end. The second leaves bytes that already lie in their place. */
void iov_gather(void *to, const struct iovec *iov, size_t count, size_t offset, size_t length);
void iov_scatter(const struct iovec *iov, size_t count, size_t offset, const void *from,
		 size_t length);
