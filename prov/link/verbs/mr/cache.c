/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Keeps the registrations of local buffers for as long as their pages are known to be the same. */
#include <stdlib.h>

#include "base/settings.h"
#include "link/verbs/device.h"
#include "memory/watch.h"

#define ENTRIES_MAX 1024
/* How many entries that start at or before a buffer are asked whether they cover it. */
#define CANDIDATES 8

/* Under registration_mutex. Deregistering is slow, and happens outside it. */
static struct list idle = LIST_INITIALIZER(idle); /* the least recently used first */
static size_t idle_bytes;
static uint64_t swept_generation;
/* Held from choosing idle entries until they are gone, so that their device cannot close. */
static pthread_mutex_t eviction_mutex = PTHREAD_MUTEX_INITIALIZER;

/* The position of the first entry that starts after this address. */
static size_t position_after(const struct verbs_device *device, uintptr_t start)
{
	size_t low = 0;
	size_t high = device->registrations.cached_count;

	while (low < high) {
		size_t middle = (low + high) / 2;

		if (device->registrations.cached[middle]->start <= start)
			low = middle + 1;
		else
			high = middle;
	}
	return low;
}

static void insert(struct pin *pin)
{
	struct verbs_device *device = pin->device;

	if (!device->registrations.cached)
		device->registrations.cached =
			calloc(ENTRIES_MAX, sizeof(*device->registrations.cached));
	if (!device->registrations.cached || device->registrations.cached_count == ENTRIES_MAX)
		return;

	size_t at = position_after(device, pin->start);

	memmove(&device->registrations.cached[at + 1], &device->registrations.cached[at],
		(device->registrations.cached_count++ - at) *
			sizeof(*device->registrations.cached));
	device->registrations.cached[at] = pin;
	pin->cached = true;
}

static void withdraw(struct pin *pin)
{
	struct verbs_device *device = pin->device;

	if (!pin->cached)
		return;

	size_t at = position_after(device, pin->start) - 1;

	while (device->registrations.cached[at] != pin)
		at--;
	memmove(&device->registrations.cached[at], &device->registrations.cached[at + 1],
		(--device->registrations.cached_count - at) *
			sizeof(*device->registrations.cached));
	pin->cached = false;
}

static void end_idleness(struct pin *pin)
{
	list_remove(&pin->idle);
	idle_bytes -= pin->end - pin->start;
}

static void destroy(struct pin *pin)
{
	watch_stop(pin->watch);
	registration_close(pin);
}

/* Deregisters up to "most" of the idle entries that "chosen" picks. Returns whether any went. */
static bool evict(bool (*chosen)(struct pin *pin, const void *argument), const void *argument,
		  size_t most)
{
	struct list victims = LIST_INITIALIZER(victims);
	size_t count = 0;

	pthread_mutex_lock(&eviction_mutex);
	pthread_mutex_lock(&registration_mutex);
	list_for_each_safe (&idle, struct pin, pin, idle) {
		if (chosen && !chosen(pin, argument))
			continue;
		end_idleness(pin);
		withdraw(pin);
		list_append(&victims, &pin->idle);
		if (++count == most)
			break;
	}
	pthread_mutex_unlock(&registration_mutex);
	list_for_each_safe (&victims, struct pin, pin, idle)
		destroy(pin);
	pthread_mutex_unlock(&eviction_mutex);
	return count;
}

static bool is_stale(struct pin *pin, const void *unused)
{
	return watch_was_stale(pin->watch);
}

static bool is_of_device(struct pin *pin, const void *device)
{
	return pin->device == device;
}

static bool is_surplus(struct pin *pin, const void *unused)
{
	return idle_bytes > settings.pin_cache;
}

bool cache_evict(void)
{
	return evict(NULL, NULL, 1);
}

void cache_forget_device(struct verbs_device *device)
{
	evict(is_of_device, device, SIZE_MAX);
	free(device->registrations.cached);
}

void cache_forget_in_child(void)
{
	pthread_mutex_init(&eviction_mutex, NULL);
	list_init(&idle);
	idle_bytes = 0;
}

static struct pin *take_covering(struct verbs_device *device, uintptr_t start, size_t length,
				 unsigned int access)
{
	size_t at = position_after(device, start);

	for (size_t last = at - min_size(at, CANDIDATES); at > last; at--) {
		struct pin *pin = device->registrations.cached[at - 1];

		if (pin->end < start + length || (pin->access & access) != access)
			continue;
		if (!pin->users++)
			end_idleness(pin);
		return pin;
	}
	return NULL;
}

static struct pin *look_up(struct verbs_device *device, uintptr_t start, size_t length,
			   unsigned int access)
{
	for (;;) {
		pthread_mutex_lock(&registration_mutex);

		struct pin *pin = take_covering(device, start, length, access);

		pthread_mutex_unlock(&registration_mutex);
		if (!pin || !watch_is_stale(pin->watch))
			return pin;
		pthread_mutex_lock(&registration_mutex);
		withdraw(pin);
		pthread_mutex_unlock(&registration_mutex);
		cache_release(pin);
	}
}

/* Lets go of pages that the application has given up, and frees an entry if all are taken. */
static void tidy(struct verbs_device *device)
{
	uint64_t generation = watch_generation;

	pthread_mutex_lock(&registration_mutex);

	bool changed = generation != swept_generation;
	bool full = device->registrations.cached_count == ENTRIES_MAX;

	swept_generation = generation;
	pthread_mutex_unlock(&registration_mutex);
	if (changed && evict(is_stale, NULL, SIZE_MAX))
		return;
	if (full)
		evict(is_of_device, device, 1);
}

struct pin *cache_acquire(struct verbs_device *device, const void *address, size_t *length,
			  unsigned int access)
{
	size_t prefix = min_size(*length, pin_window());
	struct pin *pin = look_up(device, (uintptr_t)address, prefix, access);

	if (pin) {
		trace_event(CACHE_HIT, (struct trace_subject){.link = LINK_VERBS}, 0, 0, prefix, 0);
		*length = prefix;
		return pin;
	}
	tidy(device);

	/* The watch comes first, so that no change after the pinning is missed. */
	struct watch *watch =
		prefix <= settings.pin_cache ? watch_start(address, prefix, NULL) : NULL;

	pin = registration_open(device, address, prefix, access, PIN_FOR_USER);
	if (!pin) {
		watch_stop(watch);
		return NULL;
	}
	pin->users = 1;
	pin->watch = watch;
	/* Read-only pages may yet be made writable, and then be copied. */
	if (watch && pin->access & IBV_ACCESS_LOCAL_WRITE && watch_sees_all(address, prefix)) {
		pthread_mutex_lock(&registration_mutex);
		insert(pin);
		pthread_mutex_unlock(&registration_mutex);
	}
	*length = prefix;
	return pin;
}

struct link_mr *pin_acquire(struct link_device *device, const void *address, size_t *length)
{
	struct pin *pin = cache_acquire(device_of(device), address, length, IBV_ACCESS_REMOTE_READ);

	return pin ? &pin->base : NULL;
}

void pin_release(struct link_mr *mr)
{
	cache_release(container_of(mr, struct pin, base));
}

void cache_release(struct pin *pin)
{
	pthread_mutex_lock(&registration_mutex);

	bool unused = !--pin->users;
	bool keep = pin->cached;

	if (unused && keep) {
		list_append(&idle, &pin->idle);
		idle_bytes += pin->end - pin->start;
	}

	bool surplus = idle_bytes > settings.pin_cache;

	pthread_mutex_unlock(&registration_mutex);
	if (unused && !keep)
		destroy(pin);
	if (surplus)
		evict(is_surplus, NULL, SIZE_MAX);
}
