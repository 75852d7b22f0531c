/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* A futex and an optional eventfd. */
#include "core/bell.h"

#include <errno.h>
#include <limits.h>
#include <linux/futex.h>
#include <sys/eventfd.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/log.h"

int bell_open(struct bell *bell, bool descriptor, struct bell *set)
{
	*bell = (struct bell){.fd = -1, .set = set, .wants_signal = descriptor};
	if (!descriptor)
		return 0;
	bell->fd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
	return bell->fd < 0 ? log_errno("create a wait object") : 0;
}

void bell_close(struct bell *bell)
{
	if (bell->fd >= 0)
		close(bell->fd);
}

void bell_ring(struct bell *bell)
{
	for (; bell; bell = bell->set) {
		atomic_fetch_add(&bell->rings, 1);
		if (atomic_exchange(&bell->wants_signal, false)) {
			eventfd_write(bell->fd, 1);
			atomic_store(&bell->signalled, true);
		}
		syscall(SYS_futex, &bell->rings, FUTEX_WAKE_PRIVATE, INT_MAX, NULL, NULL, 0);
	}
}

void bell_arm_descriptor(struct bell *bell)
{
	eventfd_t count;

	if (bell->fd < 0)
		return;
	if (atomic_exchange(&bell->signalled, false))
		eventfd_read(bell->fd, &count);
	atomic_store(&bell->wants_signal, true);
}

bool bell_sleep(struct bell *bell, uint32_t ticket, uint64_t deadline)
{
	struct timespec until = clock_timespec(deadline);

	return !syscall(SYS_futex, &bell->rings, FUTEX_WAIT_BITSET_PRIVATE, ticket,
			deadline == CLOCK_NEVER ? NULL : &until, NULL, FUTEX_BITSET_MATCH_ANY) ||
	       errno != EINTR;
}
