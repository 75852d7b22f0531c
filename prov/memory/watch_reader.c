/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Records userfaultfd's events in a ring. */
#include "memory/watch_reader.h"

#include <errno.h>
#include <linux/userfaultfd.h>
#include <poll.h>
#include <sched.h>
#include <string.h>
#include <sys/eventfd.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include "base/descriptor.h"
#include "base/log.h"
#include "base/memcheck.h"
#include "base/thread.h"
#include "memory/watch.h"
#include "memory/watched.h"

#define RING_SIZE 1024

/* Odd from before an event is read, which lets its system call return, until it is in the ring. */
_Atomic uint64_t watch_generation;

static struct {
	pthread_t thread;
	atomic_bool running;
	int faults;
	int stop;
	int notifier;
	_Atomic uint64_t *unseen;
	atomic_uint dropped;
	atomic_uint written;
	atomic_uint taken;
	struct change ring[RING_SIZE];
} reader;

static void record(const struct uffd_msg *message)
{
	struct range range = {message->arg.remove.start, message->arg.remove.end};
	unsigned int written = reader.written;

	if (message->event == UFFD_EVENT_REMAP)
		range = (struct range){message->arg.remap.from,
				       message->arg.remap.from + message->arg.remap.len};
	if (written - reader.taken == RING_SIZE) {
		reader.dropped++;
		return;
	}
	reader.ring[written % RING_SIZE] =
		(struct change){range, message->event == UFFD_EVENT_REMOVE};
	reader.written = written + 1;
}

static void *read_events(void *unused)
{
	struct pollfd ready[] = {{.fd = reader.faults, .events = POLLIN},
				 {.fd = reader.stop, .events = POLLIN}};
	struct uffd_msg message;

	reader.running = true;
	while (!ready[1].revents) {
		if (poll(ready, ARRAY_SIZE(ready), -1) <= 0 || !ready[0].revents)
			continue;
		/* The application has closed a descriptor that was not its own. */
		if (ready[0].revents & POLLNVAL)
			ready[0].fd = -1;
		watch_generation++;
		++*reader.unseen;
		if (read(reader.faults, &message, sizeof(message)) == sizeof(message))
			record(&message);
		else
			--*reader.unseen;
		watch_generation++;
		eventfd_write(reader.notifier, 1);
	}
	/* The end of a thread may free memory, and nobody would read that event. */
	close(reader.faults);
	return NULL;
}

static int open_faults(void)
{
	if (under_valgrind())
		return -1;

	int faults = watched_open_faults();

	if (faults >= 0)
		return descriptor_mark_private(faults);
	log_info("userfaultfd is not available (%s): registrations will not be cached",
		 strerror(-faults));
	return -1;
}

int watch_reader_start(int notifier, _Atomic uint64_t *unseen)
{
	reader.unseen = unseen;
	reader.notifier = notifier;
	reader.faults = open_faults();
	if (reader.faults < 0)
		return -1;
	reader.stop = descriptor_mark_private(eventfd(0, EFD_CLOEXEC));
	if (reader.stop < 0 || thread_start(&reader.thread, "weft-watch", read_events, NULL)) {
		descriptor_close(reader.stop);
		descriptor_close(reader.faults);
		return -1;
	}
	/* A thread may allocate while it starts, so nothing is watched until it has. */
	while (!reader.running)
		sched_yield();
	return reader.faults;
}

void watch_reader_stop(void)
{
	reader.running = false;
	descriptor_unmark_private(reader.faults);
	eventfd_write(reader.stop, 1);
	pthread_join(reader.thread, NULL);
	descriptor_close(reader.stop);
}

void watch_reader_forget(void)
{
	reader.running = false;
	reader.written = reader.taken = reader.dropped = 0;
	watch_generation = (watch_generation | 1) + 1;
}

void watch_reader_settle(void)
{
	uint64_t generation = watch_generation;

	while (generation % 2 && watch_generation == generation)
		sched_yield();
}

unsigned int watch_reader_take(struct change *change)
{
	unsigned int taken = reader.taken;

	if (taken != reader.written) {
		*change = reader.ring[taken % RING_SIZE];
		reader.taken = taken + 1;
		return 1;
	}
	*change = (struct change){RANGE_ALL, false};
	return reader.dropped ? atomic_exchange(&reader.dropped, 0) : 0;
}
