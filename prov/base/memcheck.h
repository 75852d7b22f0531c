/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * Tells valgrind's memcheck of writes that it cannot see: an adapter's, and another process's.
 * Outside valgrind a call costs a few instructions.
 */
#pragma once

#include <sys/uio.h>

#include "base/compiler.h"

#if __has_include(<valgrind/memcheck.h>)
#include <valgrind/memcheck.h>
#else
#define VALGRIND_MAKE_MEM_DEFINED_IF_ADDRESSABLE(start, length) 0
#define RUNNING_ON_VALGRIND 0
#endif

/* Valgrind warns of each system call that it does not know, such as userfaultfd(2). */
static inline bool under_valgrind(void)
{
	return RUNNING_ON_VALGRIND;
}

/* Freed memory stays forbidden. Valgrind visits each byte, so pass no whole address space. */
static inline void memcheck_written(const void *start, size_t length)
{
	(void)VALGRIND_MAKE_MEM_DEFINED_IF_ADDRESSABLE(start, length);
}

/* The first bytes of a vector. */
static inline void memcheck_written_vector(const struct iovec *iov, size_t count, size_t length)
{
	for (size_t i = 0; i < count && length; i++) {
		size_t part = min_size(iov[i].iov_len, length);

		memcheck_written(iov[i].iov_base, part);
		length -= part;
	}
}
