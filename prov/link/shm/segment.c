/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Makes and maps sealed memfds. */
#include "link/shm/segment.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/log.h"

#define SEALS (F_SEAL_SHRINK | F_SEAL_GROW | F_SEAL_SEAL)

int segment_create(size_t size)
{
	int fd = memfd_create("weft", MFD_CLOEXEC | MFD_ALLOW_SEALING);

	if (fd < 0)
		return log_errno("create shared memory");
	if (ftruncate(fd, (off_t)size) || fcntl(fd, F_ADD_SEALS, SEALS)) {
		int error = log_errno("size shared memory");

		close(fd);
		return error;
	}
	return fd;
}

int segment_map(int fd, size_t size, void **memory)
{
	int seals = fcntl(fd, F_GET_SEALS);
	struct stat status;

	if (seals < 0 || (seals & SEALS) != SEALS || fstat(fd, &status) ||
	    (size_t)status.st_size != size)
		return log_error(-EPROTO,
				 "a peer's shared memory is unsealed, or not %zu bytes long", size);

	void *mapped = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);

	if (mapped == MAP_FAILED)
		return log_errno("map shared memory");
	madvise(mapped, size, MADV_DONTFORK);
	*memory = mapped;
	return 0;
}

void segment_unmap(void *memory, size_t size)
{
	if (memory)
		munmap(memory, size);
}
