/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * The thread that reads userfaultfd's events. A call such as munmap() blocks until its event has
 * been read, perhaps under the allocator's lock, so this thread never allocates and takes no lock.
 * The caller serialises all calls but watch_reader_settle().
 */
#pragma once

#include "base/compiler.h"

struct page_range {
	uintptr_t start;
	uintptr_t end;
};

/* Returns the userfaultfd, or -1. The thread writes to the eventfd "notifier" after each change. */
int watch_reader_start(int notifier);
void watch_reader_stop(void);
/* In a forked child, which has no such thread. */
void watch_reader_forget(void);
/* Waits until every change that another thread could have noticed can be taken. */
void watch_reader_settle(void);
/* The next range whose pages were replaced: everything, if some were not recorded. */
bool watch_reader_take(struct page_range *range);
