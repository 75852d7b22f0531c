/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Registers mappings with a userfaultfd, and asks whether they still are. */
#include "memory/watched.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/userfaultfd.h>
#include <sched.h>
#include <sys/ioctl.h>
#include <sys/syscall.h>
#include <unistd.h>

#define REFUSALS_PER_SEARCH 1024

/*
 * UFFDIO_CONTINUE looks the range up, and then finds nothing to do in it. This is the one way to
 * learn of shmat(SHM_REMAP), which gives no event.
 */
static int look_up(int faults, struct range pages)
{
	struct uffdio_continue request = {.range = {pages.start, range_length(pages)},
					  .mode = UFFDIO_CONTINUE_MODE_DONTWAKE};

	while (ioctl(faults, UFFDIO_CONTINUE, &request)) {
		if (errno != EAGAIN)
			return errno;
		sched_yield();
	}
	return 0;
}

bool watched_holds(int faults, struct range pages)
{
	int error = look_up(faults, pages);

	return !error || error == EINVAL || error == EFAULT || error == EEXIST;
}

int watched_open_faults(void)
{
	struct uffdio_api api = {.api = UFFD_API,
				 .features = UFFD_FEATURE_EVENT_UNMAP | UFFD_FEATURE_EVENT_REMOVE |
					     UFFD_FEATURE_EVENT_REMAP};
	int faults = (int)syscall(SYS_userfaultfd, O_CLOEXEC | O_NONBLOCK | UFFD_USER_MODE_ONLY);

	if (faults < 0)
		return -errno;
	if (!ioctl(faults, UFFDIO_API, &api) && api.features & UFFD_FEATURE_PAGEFAULT_FLAG_WP &&
	    look_up(faults, range_pages(range_of(&faults, 1))) == ENOENT)
		return faults;
	close(faults);
	return -EOPNOTSUPP;
}

static bool register_pages(int faults, struct range pages)
{
	/* No page is ever write-protected, so this mode gives the events and no faults. */
	struct uffdio_register request = {.range = {pages.start, range_length(pages)},
					  .mode = UFFDIO_REGISTER_MODE_WP};

	return !ioctl(faults, UFFDIO_REGISTER, &request);
}

/* Registering them again does nothing, and fails for another's. */
bool watched_owns(int faults, struct range pages)
{
	return register_pages(faults, pages);
}

static bool has_room(struct watched *watched)
{
	struct hash left = {0};

	if (watched->starts.count < WATCHED_MAX)
		return true;
	if (watched->refusals && watched->refusals--)
		return false;
	hash_for_each (&watched->starts, slot)
		if (watched_holds(watched->faults, range_pages(range_of(slot->value, 1))))
			hash_set(&left, slot->key, slot->value);
	hash_clear(&watched->starts);
	watched->starts = left;
	watched->refusals = REFUSALS_PER_SEARCH;
	return left.count < WATCHED_MAX;
}

bool watched_add(struct watched *watched, struct range mapping)
{
	return has_room(watched) && hash_reserve(&watched->starts) &&
	       register_pages(watched->faults, mapping) &&
	       hash_set(&watched->starts, mapping.start, (void *)mapping.start);
}
