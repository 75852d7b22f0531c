/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* A futex and an optional eventfd. */
#include "core/waker.h"

#include <errno.h>
#include <limits.h>
#include <linux/futex.h>
#include <sys/eventfd.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/log.h"

int waker_open(struct waker *waker, bool descriptor, struct waker *set)
{
	*waker = (struct waker){.fd = -1, .set = set, .wants_signal = descriptor};
	if (!descriptor)
		return 0;
	waker->fd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
	return waker->fd < 0 ? log_errno("create a wait object") : 0;
}

void waker_close(struct waker *waker)
{
	if (waker->fd >= 0)
		close(waker->fd);
}

void waker_wake(struct waker *waker)
{
	for (; waker; waker = waker->set) {
		atomic_fetch_add(&waker->wakes, 1);
		if (atomic_exchange(&waker->wants_signal, false)) {
			eventfd_write(waker->fd, 1);
			atomic_store(&waker->signalled, true);
		}
		syscall(SYS_futex, &waker->wakes, FUTEX_WAKE_PRIVATE, INT_MAX, NULL, NULL, 0);
	}
}

void waker_arm_descriptor(struct waker *waker)
{
	eventfd_t count;

	if (waker->fd < 0)
		return;
	if (atomic_exchange(&waker->signalled, false))
		eventfd_read(waker->fd, &count);
	atomic_store(&waker->wants_signal, true);
}

bool waker_sleep(struct waker *waker, uint32_t ticket, uint64_t deadline)
{
	struct timespec until = clock_timespec(deadline);

	return !syscall(SYS_futex, &waker->wakes, FUTEX_WAIT_BITSET_PRIVATE, ticket,
			deadline == CLOCK_NEVER ? NULL : &until, NULL, FUTEX_BITSET_MATCH_ANY) ||
	       errno != EINTR;
}
