/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * Finds a registration for a local buffer: an open region's, or one that is kept for as long as its
 * pages are known to be the same.
 */
#include "base/settings.h"
#include "link/verbs/device.h"

#define IDLE_MAX 4096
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

/* Under registration_mutex. Deregistering is slow, and happens outside it. */
static struct list idle = LIST_INITIALIZER(idle); /* the least recently used first */
static size_t idle_bytes;
static size_t idle_count;
/* Held from choosing idle entries until they are gone, so that their home cannot close. */
static pthread_mutex_t eviction_mutex = PTHREAD_MUTEX_INITIALIZER;

static struct pin *pin_of(struct range_node *node)
{
	return container_of(node, struct pin, node);
}

static struct range_tree *tree_of(const struct pin *pin)
{
	return pin->of_region ? &pin->home->regions : &pin->home->cached;
}

static void list(struct pin *pin)
{
	range_insert(tree_of(pin), &pin->node);
	pin->listed = true;
}

static void unlist(struct pin *pin)
{
	if (pin->listed)
		range_remove(tree_of(pin), &pin->node);
	pin->listed = false;
}

static struct pin *take(struct pin *pin)
{
	if (pin && !pin->users++) {
		list_remove(&pin->idle);
		idle_bytes -= range_length(pin->node.range);
		idle_count--;
	}
	return pin;
}

/* It goes with its last user: at once, among the victims, if it has none. */
static void condemn(struct pin *pin, struct list *victims)
{
	unlist(pin);
	if (!pin->users)
		list_append(victims, &take(pin)->idle);
}

static void close_all(struct list *victims)
{
	list_for_each_safe (victims, struct pin, pin, idle)
		registration_close(pin);
}

enum verdict {
	KEEP,
	EVICT,
	KEEP_THE_REST,
};

/* Deregisters up to "most" idle entries, the oldest first. Returns whether any went. */
static bool evict(enum verdict (*judge)(struct pin *pin, const void *argument),
		  const void *argument, size_t most)
{
	struct list victims = LIST_INITIALIZER(victims);
	size_t count = 0;

	pthread_mutex_lock(&eviction_mutex);
	pthread_mutex_lock(&registration_mutex);
	list_for_each_safe (&idle, struct pin, pin, idle) {
		enum verdict verdict = judge ? judge(pin, argument) : EVICT;

		if (verdict == EVICT)
			condemn(pin, &victims);
		if (verdict == KEEP_THE_REST || (verdict == EVICT && ++count == most))
			break;
	}
	pthread_mutex_unlock(&registration_mutex);
	close_all(&victims);
	pthread_mutex_unlock(&eviction_mutex);
	return count;
}

static bool has_changed(struct pin *pin)
{
	return pin->watch && !range_is_empty(watch_changes(pin->watch));
}

static bool has_surplus(void)
{
	return idle_bytes > settings.pin_cache || idle_count > IDLE_MAX;
}

static enum verdict if_changed(struct pin *pin, const void *unused)
{
	return has_changed(pin) ? EVICT : KEEP;
}

static enum verdict if_at_home(struct pin *pin, const void *home)
{
	return pin->home == home ? EVICT : KEEP;
}

static enum verdict while_surplus(struct pin *pin, const void *unused)
{
	return has_surplus() ? EVICT : KEEP_THE_REST;
}

bool cache_evict(void)
{
	return evict(NULL, NULL, 1);
}

/* Lets go of the pages that the application has given up. */
static void sweep(struct task *task, bool readable)
{
	evict(if_changed, NULL, SIZE_MAX);
}

static bool start_sweeping(struct registrations *registrations)
{
	if (!registrations->sweeping && !task_start(&registrations->sweeper, -1, sweep)) {
		watch_listen(&registrations->listener, &registrations->sweeper);
		registrations->sweeping = true;
	}
	return registrations->sweeping;
}

void cache_forget(struct registrations *registrations)
{
	if (registrations->sweeping) {
		watch_unlisten(&registrations->listener);
		task_stop(&registrations->sweeper);
	}
	evict(if_at_home, registrations, SIZE_MAX);
}

void cache_forget_in_child(void)
{
	pthread_mutex_init(&eviction_mutex, NULL);
	list_init(&idle);
	idle_bytes = idle_count = 0;
}

void cache_release(struct pin *pin)
{
	pthread_mutex_lock(&registration_mutex);

	bool unused = !--pin->users;
	bool keep = unused && pin->listed && !has_changed(pin);

	if (keep) {
		list_append(&idle, &pin->idle);
		idle_bytes += range_length(pin->node.range);
		idle_count++;
	} else if (unused) {
		unlist(pin);
	}

	bool surplus = has_surplus();

	pthread_mutex_unlock(&registration_mutex);
	if (unused && !keep)
		registration_close(pin);
	if (surplus)
		evict(while_surplus, NULL, SIZE_MAX);
}

void cache_add_region(struct pin *pin)
{
	pin->of_region = true;
	pin->users = 1;
	if (range_length(pin->node.range) <= LINK_COPIED_MAX)
		return;
	/* Some applications free the memory first, and close its region later. */
	pin->watch = watch_start(pin->node.range, WATCH_MAPPING);
	pthread_mutex_lock(&registration_mutex);
	list(pin);
	pthread_mutex_unlock(&registration_mutex);
}

void cache_remove_region(struct pin *pin)
{
	struct list victims = LIST_INITIALIZER(victims);

	pthread_mutex_lock(&registration_mutex);
	unlist(pin);
	range_for_each (&pin->home->cached, node, pin->node.range)
		if (pin_of(node)->vouched)
			condemn(pin_of(node), &victims);
	pthread_mutex_unlock(&registration_mutex);
	close_all(&victims);
	/* Peers must lose it now, even if a local transfer then has to start again. */
	registration_withdraw(pin);
	cache_release(pin);
}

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

		struct pin *pin = take(find(need));

		pthread_mutex_unlock(&registration_mutex);
		if (!pin || !pin->watch || !watch_is_stale(pin->watch))
			return pin;
		pthread_mutex_lock(&registration_mutex);
		unlist(pin);
		pthread_mutex_unlock(&registration_mutex);
		cache_release(pin);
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
		    range_length(hull) <= most && !has_changed(pin_of(node)))
			merged = hull;
	}
	pthread_mutex_unlock(&registration_mutex);
	return merged;
}

/* "region" is the one that vouches for its pages, if any. */
static void keep(struct pin *pin, const struct pin *region)
{
	struct registrations *registrations = pin->home;
	struct list victims = LIST_INITIALIZER(victims);

	pthread_mutex_lock(&registration_mutex);
	if ((!region || region->listed) && start_sweeping(registrations)) {
		range_for_each (&registrations->cached, node, pin->node.range)
			if (range_covers(pin->node.range, node->range) &&
			    !(pin_of(node)->access & ~pin->access))
				condemn(pin_of(node), &victims);
		pin->vouched = region;
		list(pin);
	}
	pthread_mutex_unlock(&registration_mutex);
	close_all(&victims);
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
			keep(pin, region);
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
