/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Keeps the watched ranges, and marks those that the reader's events touch. */
#include "memory/watch.h"

#include <linux/userfaultfd.h>
#include <pthread.h>
#include <stdlib.h>
#include <sys/eventfd.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include "base/descriptor.h"
#include "memory/watch_reader.h"

struct watch {
	struct list node;
	struct page_range range;
	struct task *task;
	bool stale;
};

static struct {
	pthread_mutex_t mutex; /* guards the rest and every watch; the reader never takes it */
	bool tried;
	int faults;
	int notifier;
	struct task task;
	struct list all; /* by their start */
} watches = {
	.mutex = PTHREAD_MUTEX_INITIALIZER, .faults = -1, .all = LIST_INITIALIZER(watches.all)};

static struct page_range pages_of(const void *address, size_t length)
{
	size_t page = (size_t)getpagesize();

	return (struct page_range){align_down((uintptr_t)address, page),
				   align_up((uintptr_t)address + length, page)};
}

static void apply_changes(void)
{
	struct page_range changed;

	while (watch_reader_take(&changed)) {
		list_for_each (&watches.all, struct watch, watch, node) {
			if (watch->range.start >= changed.end)
				break;
			if (watch->stale || watch->range.end <= changed.start)
				continue;
			watch->stale = true;
			if (watch->task)
				task_schedule(watch->task, 0);
		}
	}
}

static void take_changes(struct task *task, bool readable)
{
	eventfd_t count;

	eventfd_read(task->fd, &count);
	pthread_mutex_lock(&watches.mutex);
	apply_changes();
	pthread_mutex_unlock(&watches.mutex);
}

/* The kernel watches nothing for a child, which starts afresh. */
static void forget_in_child(void)
{
	pthread_mutex_init(&watches.mutex, NULL);
	list_init(&watches.all);
	watches.tried = false;
	watches.faults = -1;
	watch_reader_forget();
}

static void register_fork_handlers(void)
{
	pthread_atfork(NULL, NULL, forget_in_child);
}

static void start_reader(void)
{
	watches.notifier = descriptor_mark_private(eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK));
	if (watches.notifier < 0)
		return;
	watches.tried = true;
	watches.faults = watch_reader_start(watches.notifier);
	if (watches.faults >= 0 && task_start(&watches.task, watches.notifier, take_changes)) {
		watch_reader_stop();
		watches.faults = -1;
	}
	if (watches.faults < 0)
		descriptor_close(watches.notifier);
}

static bool register_pages(struct page_range range)
{
	/* No page is ever write-protected, so this mode gives the events and no faults. */
	struct uffdio_register request = {.range = {range.start, range.end - range.start},
					  .mode = UFFDIO_REGISTER_MODE_WP};

	return watches.faults >= 0 && !ioctl(watches.faults, UFFDIO_REGISTER, &request);
}

static void unregister_pages(uintptr_t start, uintptr_t end)
{
	struct uffdio_range range = {start, end - start};

	if (start < end && watches.faults >= 0)
		ioctl(watches.faults, UFFDIO_UNREGISTER, &range);
}

static void insert(struct watch *watch)
{
	struct list *position = watches.all.next;

	while (position != &watches.all &&
	       container_of(position, struct watch, node)->range.start < watch->range.start)
		position = position->next;
	list_append(position, &watch->node);
}

struct watch *watch_start(const void *address, size_t length, struct task *task)
{
	static pthread_once_t once = PTHREAD_ONCE_INIT;
	struct watch *watch = malloc(sizeof(*watch));

	if (!watch)
		return NULL;
	*watch = (struct watch){.range = pages_of(address, length), .task = task};
	pthread_once(&once, register_fork_handlers);
	pthread_mutex_lock(&watches.mutex);
	if (!watches.tried)
		start_reader();
	/* What happened to earlier pages at this address is not about the new watch. */
	watch_reader_settle();
	apply_changes();

	bool registered = register_pages(watch->range);

	if (registered)
		insert(watch);
	pthread_mutex_unlock(&watches.mutex);
	if (registered)
		return watch;
	free(watch);
	return NULL;
}

void watch_stop(struct watch *watch)
{
	if (!watch)
		return;

	uintptr_t from = watch->range.start;

	pthread_mutex_lock(&watches.mutex);
	list_remove(&watch->node);
	/* The kernel does not count registrations: give up only what no other watch covers. */
	list_for_each (&watches.all, struct watch, other, node) {
		if (other->range.start >= watch->range.end)
			break;
		unregister_pages(from, other->range.start);
		from = max_size(from, other->range.end);
	}
	unregister_pages(from, watch->range.end);
	pthread_mutex_unlock(&watches.mutex);
	free(watch);
}

bool watch_was_stale(struct watch *watch)
{
	pthread_mutex_lock(&watches.mutex);
	apply_changes();

	bool stale = watch->stale;

	pthread_mutex_unlock(&watches.mutex);
	return stale;
}

bool watch_is_stale(struct watch *watch)
{
	watch_reader_settle();
	return watch_was_stale(watch);
}

void watch_shutdown(void)
{
	pthread_mutex_lock(&watches.mutex);

	bool running = watches.faults >= 0;

	watches.faults = -1;
	watches.tried = false;
	list_for_each (&watches.all, struct watch, watch, node)
		watch->stale = true;
	pthread_mutex_unlock(&watches.mutex);
	if (running) {
		task_stop(&watches.task);
		watch_reader_stop();
		descriptor_close(watches.notifier);
	}
}
