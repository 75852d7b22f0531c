/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Reads the memlock limit, and finds out whether it binds. */
#include "base/memlock.h"

#include <stdint.h>
#include <sys/mman.h>
#include <sys/resource.h>

/*
 * The root of a user namespace has CAP_IPC_LOCK and is limited all the same, so the kernel is asked
 * for a locked mapping just above the limit. One without rights takes no pages.
 */
size_t memlock_limit(void)
{
	struct rlimit limit;

	if (getrlimit(RLIMIT_MEMLOCK, &limit) || limit.rlim_cur >= SIZE_MAX)
		return SIZE_MAX;

	size_t length = limit.rlim_cur + 1;
	void *trial = mmap(NULL, length, PROT_NONE,
			   MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE | MAP_LOCKED, -1, 0);

	if (trial == MAP_FAILED)
		return limit.rlim_cur;
	munmap(trial, length);
	return SIZE_MAX;
}
