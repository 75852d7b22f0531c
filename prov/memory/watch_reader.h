/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * The thread that reads userfaultfd's events. A call such as munmap() blocks until its event has
 * been read, perhaps under the allocator's lock, so this thread never allocates and takes no lock.
 * The caller serialises all calls but watch_reader_settle().
 */
#pragma once

#include "memory/range.h"

struct change {
	struct range pages;
	bool discard; /* by madvise(), which takes the pages only after its event has been read */
};

/*
 * Returns the userfaultfd, or -1. The thread adds 1 to "unseen" before it lets a call return, and
 * writes to the eventfd "notifier" after each change.
 */
int watch_reader_start(int notifier, _Atomic uint64_t *unseen);
void watch_reader_stop(void);
/* In a forked child, which has no such thread. */
void watch_reader_forget(void);
/* Waits until the change of every call that has returned can be taken. */
void watch_reader_settle(void);
/*
 * The next change: of everything, if some were not recorded. Returns how many changes it
 * stands for, which the caller takes off "unseen".
 */
unsigned int watch_reader_take(struct change *change);
