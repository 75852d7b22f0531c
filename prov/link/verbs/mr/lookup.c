/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Finds a registration for a local buffer: an open region's, a cached one or a new one. */
#include "base/settings.h"
#include "link/verbs/device.h"

/* How many pins on a buffer's first byte are looked at. */
#define CANDIDATES 16
/* The adapter moves one piece of a new buffer while the next is being pinned. */
#define PIECE_SIZE (4 * MIB)
#define PIECE_MIN (64 * KIB)
/* A miss registers at most this many times its own length. */
#define MERGE_FACTOR 16

struct need {
	struct verbs_device *device;
	struct range buffer;
	unsigned int access;
	bool described;
	bool ahead; /* of its use, so that only a pin that can be cached will do */
};

/*
 * Memory that cannot be watched may have been freed under its open region, and mapped again. Such a
 * pin serves only a buffer that came with a descriptor, which can be no other region's.
 */
static bool is_trusted(const struct pin *pin, const struct need *need)
{
	int regions = 0;

	if (pin->watch || !need->described)
		return pin->watch;
	range_for_each (&need->device->registrations->regions, node, need->buffer)
		if (++regions > 1)
			break;
	return regions == 1;
}

static bool suits(const struct pin *pin, const struct need *need)
{
	return pin->extensible && (pin->access & need->access) == need->access &&
	       is_trusted(pin, need);
}

/* Of several exposed regions on one buffer, any but the descriptor's may close under a transfer. */
static struct pin *find_usable_region(const struct need *need)
{
	struct range first_byte = {need->buffer.start, need->buffer.start + 1};
	struct pin *found = NULL;
	int covering = 0;
	int seen = 0;

	range_for_each (&need->device->registrations->regions, node, first_byte) {
		if (++seen > CANDIDATES)
			return NULL;
		if (!range_covers(node->range, need->buffer))
			continue;
		covering++;
		if (suits(pin_of(node), need))
			found = pin_of(node);
		if (found && !found->base.tag)
			return found;
	}
	return covering == 1 ? found : NULL;
}

static struct pin *find_any_region(const struct need *need)
{
	range_for_each (&need->device->registrations->regions, node, need->buffer)
		if (range_covers(node->range, need->buffer) && is_trusted(pin_of(node), need))
			return pin_of(node);
	return NULL;
}

/* A peer pays a round trip for each piece, and the adapter next to nothing. */
static struct pin *find_cached(const struct need *need)
{
	struct range buffer = need->buffer;
	size_t least = need->access & IBV_ACCESS_REMOTE_READ ? pin_window() : PIECE_MIN;
	struct range prefix = {buffer.start, buffer.start + min_size(range_length(buffer), least)};
	struct pin *best = NULL;

	range_for_each (&need->device->registrations->cached, node,
			((struct range){buffer.start, buffer.start + 1}))
		if ((range_covers(node->range, prefix) || pin_of(node)->anticipated) &&
		    suits(pin_of(node), need) && (!best || node->range.end > best->node.range.end))
			best = pin_of(node);
	return best;
}

/* Takes the first pin that "find" gives and whose pages are still in place. */
static struct pin *look_up(struct pin *(*find)(const struct need *need), const struct need *need)
{
	for (;;) {
		pthread_mutex_lock(&registration_mutex);

		struct pin *pin = cache_take(find(need));

		pthread_mutex_unlock(&registration_mutex);
		if (!pin || !pin->watch || !watch_is_stale(pin->watch))
			return pin;
		cache_discard(pin);
	}
}

/* The same, with a registration on the device. */
static struct pin *look_up_pinned(struct pin *(*find)(const struct need *need),
				  const struct need *need)
{
	struct pin *pin = look_up(find, need);

	if (!pin || registration_extend(pin, need->device))
		return pin;
	cache_release(pin);
	return NULL;
}

/* The buffer and the entries that overlap it. Peers gain access to nothing that was never sent. */
static struct range merge(const struct need *need)
{
	size_t most = min_size(MERGE_FACTOR * range_length(need->buffer), pin_window());
	struct range merged = need->buffer;

	pthread_mutex_lock(&registration_mutex);
	range_for_each (&need->device->registrations->cached, node, need->buffer) {
		struct range hull = range_hull(merged, node->range);

		if (pin_of(node)->access == (need->access | IBV_ACCESS_LOCAL_WRITE) &&
		    range_length(hull) <= most && !pin_has_changed(pin_of(node)))
			merged = hull;
	}
	pthread_mutex_unlock(&registration_mutex);
	return merged;
}

static struct pin *register_anew(const struct need *need, struct range range)
{
	bool cacheable = range_length(range) <= settings.pin_cache;
	/* The watch comes first, so that no change after the pinning is missed. */
	struct watch *watch = cacheable ? watch_start(range, WATCH_PAGES) : NULL;
	struct pin *region = cacheable && !watch ? look_up(find_any_region, need) : NULL;

	if (need->ahead && !watch && !region)
		return NULL;
	if (watch) {
		range = watch_avoid_discards(need->buffer, range);
	} else if (region) {
		range = range_common(range, region->node.range);
		watch = watch_start(range, WATCH_MAPPING);
	} else {
		range = need->buffer;
	}

	struct pin *pin = registration_open(need->device, (void *)range.start, range_length(range),
					    need->access, PIN_FOR_USER);

	if (pin) {
		pin->users = 1;
		pin->watch = watch;
		/* Read-only pages may yet be made writable, and then be copied. */
		if (region || (watch && pin->access & IBV_ACCESS_LOCAL_WRITE))
			cache_keep(pin, region);
	} else {
		watch_stop(watch);
	}
	if (region)
		cache_release(region);
	return pin;
}

static bool was_sent_before(const struct need *need)
{
	struct range first_byte = {need->buffer.start, need->buffer.start + 1};

	pthread_mutex_lock(&registration_mutex);

	struct range_node *node = range_first(&need->device->registrations->cached, first_byte);
	bool sent = node && pin_of(node)->access & IBV_ACCESS_REMOTE_READ;

	pthread_mutex_unlock(&registration_mutex);
	return sent;
}

/* A send buffer that comes again is pinned whole, to spare its later messages the round trips. */
static struct pin *miss(struct need need)
{
	size_t most = need.access & IBV_ACCESS_REMOTE_READ && was_sent_before(&need) ? SIZE_MAX
										     : PIECE_SIZE;

	need.buffer.end = need.buffer.start +
			  min_size(range_length(need.buffer), min_size(most, pin_window()));

	struct range merged = merge(&need);
	struct pin *pin = register_anew(&need, merged);

	return pin || range_covers(need.buffer, merged) ? pin : register_anew(&need, need.buffer);
}

static struct pin *find_known(const struct need *need)
{
	struct pin *pin = look_up_pinned(find_usable_region, need);

	return pin ? pin : look_up_pinned(find_cached, need);
}

struct pin *cache_acquire(struct verbs_device *device, const void *address, size_t *length,
			  unsigned int access, bool described)
{
	struct need need = {device, range_of(address, *length), access, described, false};

	if (range_is_empty(need.buffer))
		return NULL;

	struct pin *known = find_known(&need);
	struct pin *pin = known ? known : miss(need);

	if (pin)
		*length = range_length(range_common(need.buffer, pin->node.range));
	if (known && load_relaxed(&known->anticipated))
		store_relaxed(&known->anticipated, false);
	else if (known)
		trace_event(CACHE_HIT, (struct trace_subject){.link = LINK_VERBS}, 0, 0, *length,
			    0);
	return pin;
}

void cache_anticipate(struct verbs_device *device, const void *address, size_t length,
		      unsigned int access, bool described)
{
	struct need need = {device, range_of(address, length), access, described, true};
	struct pin *pin = find_known(&need);

	if (!pin && (pin = miss(need)))
		store_relaxed(&pin->anticipated, true);
	if (pin)
		cache_release(pin);
}
