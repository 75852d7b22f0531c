/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Keeps the watched ranges, and marks those that the reader's events touch. */
#include "memory/watch.h"

#include <pthread.h>
#include <stdlib.h>
#include <sys/eventfd.h>
#include <sys/mman.h>
#include <unistd.h>

#include "base/descriptor.h"
#include "memory/mapping.h"
#include "memory/watch_reader.h"
#include "memory/watched.h"

#define MAPPINGS_PER_WATCH 8
#define DISCARDS_KEPT 64
/* How long a thread in madvise() may take to go on after its event. */
#define DISCARD_TIME (10 * SECOND)
/* The beacon's low half counts events that are yet to be looked at, its high half those that hit.
 */
#define BEACON_HIT (UINT64_C(1) << 32)

struct watch {
	struct range_node node;
	enum watch_purpose purpose;
	struct range changes;
	size_t count;
	uintptr_t ends[MAPPINGS_PER_WATCH]; /* of its part of each mapping */
};

struct discard {
	struct range pages;
	uint64_t over_at;
};

static struct {
	pthread_mutex_t mutex; /* guards the rest and every watch; the reader never takes it */
	bool tried;
	struct watched watched;
	int notifier;
	int maps;
	struct task task;
	struct range_tree all;
	struct list listeners;
	_Atomic uint64_t *beacon;
	struct discard discards[DISCARDS_KEPT];
	unsigned int discard_count;
} watches = {.mutex = PTHREAD_MUTEX_INITIALIZER,
	     .watched.faults = -1,
	     .listeners = LIST_INITIALIZER(watches.listeners)};

/* The kernel watches nothing for a child, which starts afresh. */
static void forget_in_child(void)
{
	pthread_mutex_init(&watches.mutex, NULL);
	list_init(&watches.listeners);
	watches.all.root = NULL;
	watches.beacon = NULL;
	watches.tried = false;
	watches.watched = (struct watched){.faults = -1};
	watch_reader_forget();
}

static void register_fork_handlers(void)
{
	pthread_atfork(NULL, NULL, forget_in_child);
}

static void lock(void)
{
	static pthread_once_t once = PTHREAD_ONCE_INIT;

	pthread_once(&once, register_fork_handlers);
	pthread_mutex_lock(&watches.mutex);
}

static void unlock(void)
{
	pthread_mutex_unlock(&watches.mutex);
}

/* Marks the watches of that purpose and the stricter ones. Returns whether there were any. */
static bool mark(struct range changed, enum watch_purpose least)
{
	bool any = false;
	bool pages = false;
	bool for_peers = false;

	range_for_each (&watches.all, node, changed) {
		struct watch *watch = container_of(node, struct watch, node);

		if (watch->purpose < least)
			continue;
		any = true;
		watch->changes = range_hull(watch->changes, range_common(changed, node->range));
		pages |= watch->purpose >= WATCH_PAGES;
		for_peers |= watch->purpose == WATCH_FOR_PEERS;
	}
	if (for_peers && watches.beacon)
		*watches.beacon += BEACON_HIT;
	if (pages)
		list_for_each (&watches.listeners, struct watch_listener, listener, node)
			task_schedule(listener->task, 0);
	return any;
}

/* For a change that gave no event. */
static void mark_found(struct range changed, enum watch_purpose least)
{
	if (mark(changed, least))
		watch_generation += 2;
}

static void apply_changes(void)
{
	struct change change;

	for (unsigned int count; watches.beacon && (count = watch_reader_take(&change));) {
		mark(change.pages, WATCH_MAPPING);
		*watches.beacon -= count;
		if (change.discard)
			watches.discards[watches.discard_count++ % DISCARDS_KEPT] =
				(struct discard){change.pages, clock_now() + DISCARD_TIME};
	}
}

static void settle(void)
{
	watch_reader_settle();
	apply_changes();
}

static void take_changes(struct task *task, bool readable)
{
	eventfd_t count;

	eventfd_read(task->fd, &count);
	lock();
	apply_changes();
	unlock();
}

static bool map_beacon(void)
{
	if (!watches.beacon) {
		void *page = mmap(NULL, sizeof(*watches.beacon), PROT_READ | PROT_WRITE,
				  MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

		watches.beacon = page == MAP_FAILED ? NULL : page;
	}
	return watches.beacon;
}

static void start_reader(void)
{
	int *faults = &watches.watched.faults;

	if (!map_beacon())
		return;
	watches.notifier = descriptor_mark_private(eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK));
	if (watches.notifier < 0)
		return;
	watches.tried = true;
	*faults = watch_reader_start(watches.notifier, watches.beacon);
	if (*faults >= 0 && task_start(&watches.task, watches.notifier, take_changes)) {
		watch_reader_stop();
		*faults = -1;
	}
	if (*faults < 0)
		descriptor_close(watches.notifier);
	else
		watches.maps = mapping_open();
}

/* Has the mapping at the start of "rest" watched. Returns where it ends, or 0. */
static uintptr_t take_in(struct range rest, enum watch_purpose purpose)
{
	int faults = watches.watched.faults;
	bool quick = mapping_find_is_quick();
	/* Where asking is slow, only private mappings are registered, so none need be asked twice.
	 */
	enum mapping_kind worst = !quick || purpose >= WATCH_PAGES ? MAPPING_PRIVATE
				  : purpose == WATCH_PRESENCE	   ? MAPPING_SHARED
								   : MAPPING_FILE;
	struct mapping mapping;

	if (!quick && watched_holds(faults, rest) && watched_owns(faults, rest))
		return rest.end;
	if (!mapping_find_in(watches.maps, rest.start, &mapping) || mapping.kind > worst)
		return 0;
	rest = range_common(rest, mapping.range);

	/* In other memory, asking could resolve the faults of the application's own userfaultfd. */
	bool private = mapping.kind == MAPPING_PRIVATE;

	if (private && watched_holds(faults, rest))
		return watched_owns(faults, mapping.range) ? rest.end : 0;
	/* An older watch here was on another mapping, and would now seem sound again. */
	settle();
	mark_found(mapping.range, private ? WATCH_MAPPING : WATCH_PAGES);
	return watched_add(&watches.watched, mapping.range) && watched_holds(faults, rest)
		       ? rest.end
		       : 0;
}

static bool take_in_all(struct watch *watch)
{
	for (struct range rest = watch->node.range; !range_is_empty(rest);) {
		if (watch->count == MAPPINGS_PER_WATCH ||
		    !(rest.start = take_in(rest, watch->purpose)))
			return false;
		watch->ends[watch->count++] = rest.start;
	}
	return watch->count;
}

struct watch *watch_start(struct range range, enum watch_purpose purpose)
{
	struct watch *watch = malloc(sizeof(*watch));

	if (!watch)
		return NULL;
	*watch = (struct watch){.node.range = range_pages(range), .purpose = purpose};
	lock();
	if (!watches.tried)
		start_reader();

	bool started = watches.watched.faults >= 0 && take_in_all(watch);

	/* What happened to earlier pages at this address is not about the new watch. */
	settle();
	if (started)
		range_insert(&watches.all, &watch->node);
	unlock();
	if (started)
		return watch;
	free(watch);
	return NULL;
}

void watch_stop(struct watch *watch)
{
	if (!watch)
		return;
	lock();
	range_remove(&watches.all, &watch->node);
	unlock();
	free(watch);
}

struct range watch_changes(struct watch *watch)
{
	lock();

	struct range changes = watch->changes;

	unlock();
	return changes;
}

bool watch_is_stale(struct watch *watch)
{
	struct range part = {.end = watch->node.range.start};
	bool held = true;

	lock();
	/* The events come first: a new mapping here may be another userfaultfd's. */
	settle();
	for (size_t i = 0; held && i < watch->count && range_is_empty(watch->changes); i++) {
		part = (struct range){part.end, watch->ends[i]};
		held = watched_holds(watches.watched.faults, part);
		settle();
	}
	/* Its mapping may merely have been split, so other watches are not concerned. */
	if (!held && range_is_empty(watch->changes)) {
		watch->changes = part;
		watch_generation += 2;
		if (watch->purpose == WATCH_FOR_PEERS && watches.beacon)
			*watches.beacon += BEACON_HIT;
	}

	bool stale = !range_is_empty(watch->changes);

	unlock();
	return stale;
}

uint64_t watch_settle(void)
{
	lock();
	settle();

	uint64_t value = watches.beacon ? align_down(*watches.beacon, BEACON_HIT) : 0;

	unlock();
	return value;
}

_Atomic uint64_t *watch_beacon(void)
{
	lock();

	_Atomic uint64_t *beacon = map_beacon() ? watches.beacon : NULL;

	unlock();
	return beacon;
}

struct range watch_avoid_discards(struct range core, struct range bounds)
{
	uint64_t now = clock_now();

	lock();
	settle();
	for (size_t i = 0; i < DISCARDS_KEPT; i++)
		if (now < watches.discards[i].over_at)
			bounds = range_avoid(bounds, core, watches.discards[i].pages);
	unlock();
	return bounds;
}

void watch_listen(struct watch_listener *listener, struct task *task)
{
	listener->task = task;
	lock();
	list_append(&watches.listeners, &listener->node);
	unlock();
}

void watch_unlisten(struct watch_listener *listener)
{
	lock();
	list_remove(&listener->node);
	unlock();
}

void watch_shutdown(void)
{
	lock();

	bool running = watches.watched.faults >= 0;
	_Atomic uint64_t *beacon = watches.beacon;

	mark_found(RANGE_ALL, WATCH_MAPPING);
	hash_clear(&watches.watched.starts);
	watches.watched = (struct watched){.faults = -1};
	watches.beacon = NULL;
	watches.tried = true;
	unlock();
	if (running) {
		task_stop(&watches.task);
		watch_reader_stop();
		descriptor_close(watches.notifier);
		descriptor_close(watches.maps);
	}
	lock();
	watch_reader_forget();
	watches.tried = false;
	unlock();
	if (beacon)
		munmap((void *)beacon, sizeof(*beacon));
}
