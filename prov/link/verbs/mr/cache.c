/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Keeps registrations for as long as their pages are known to be the same, and there is room. */
#include "base/settings.h"
#include "link/verbs/device.h"

#define IDLE_MAX 4096

/* Under registration_mutex. Deregistering is slow, and happens outside it. */
static struct list idle = LIST_INITIALIZER(idle); /* the least recently used first */
static size_t idle_bytes;
static size_t idle_count;
/* Held from choosing idle entries until they are gone, so that their home cannot close. */
static pthread_mutex_t eviction_mutex = PTHREAD_MUTEX_INITIALIZER;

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

struct pin *cache_take(struct pin *pin)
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
		list_append(victims, &cache_take(pin)->idle);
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

static bool has_surplus(void)
{
	return idle_bytes > settings.pin_cache || idle_count > IDLE_MAX;
}

static enum verdict if_changed(struct pin *pin, const void *unused)
{
	return pin_has_changed(pin) ? EVICT : KEEP;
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
	bool keep = unused && pin->listed && !pin_has_changed(pin);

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

void cache_keep(struct pin *pin, const struct pin *region)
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

void cache_discard(struct pin *pin)
{
	pthread_mutex_lock(&registration_mutex);
	unlist(pin);
	pthread_mutex_unlock(&registration_mutex);
	cache_release(pin);
}
