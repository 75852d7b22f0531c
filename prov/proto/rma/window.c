/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Chooses what to pin of a region, and pins it. */
#include "proto/rma/window.h"

#include <stdlib.h>

#include "base/memcheck.h"
#include "memory/mapping.h"
#include "memory/probe.h"
#include "proto/lane/stripe.h"
#include "proto/rma/key.h"

/* The next lease is pinned while the adapter moves this one. */
#define LEASE_MAX (4 * MIB)

static struct window *window_of(struct range_node *node)
{
	return container_of(node, struct window, node);
}

static uint32_t rights_of(const struct region *region)
{
	return (region->access & FI_REMOTE_READ ? TERM_READ : 0) |
	       (region->access & FI_REMOTE_WRITE ? TERM_WRITE : 0);
}

static size_t window_size(const struct open_region *region)
{
	return region->device->type->rdma->window_size();
}

/* "start" is the region's address of that memory. Takes the watch over. */
static struct window *pin(struct open_region *region, struct link_device *device, uint64_t start,
			  struct range memory, uint32_t terms, unsigned int flags,
			  struct watch *watch)
{
	struct window *window = malloc(sizeof(*window));
	size_t length = range_length(memory);

	flags |= (terms & TERM_READ ? EXPOSE_READ : 0) | (terms & TERM_WRITE ? EXPOSE_WRITE : 0);

	struct link_mr *mr =
		window ? device->type->rdma->expose(device, (void *)memory.start, length, flags)
		       : NULL;

	if (!mr) {
		watch_stop(watch);
		free(window);
		return NULL;
	}
	if (terms & TERM_WRITE && mr->tag)
		memcheck_written((void *)memory.start, length);
	*window = (struct window){.node.range = {start, start + length},
				  .region = region,
				  .memory = memory.start,
				  .terms = terms,
				  .watch = watch,
				  .mr = mr,
				  .users = 1};
	return window;
}

static void list(struct window *window)
{
	range_insert(&window->region->windows, &window->node);
	window->listed = true;
}

static void unlist(struct window *window)
{
	if (window->listed)
		range_remove(&window->region->windows, &window->node);
	window->listed = false;
}

static void end(struct window *window)
{
	unlist(window);
	if (window->mr)
		window->mr->rdma->withdraw(window->mr);
	window->mr = NULL;
}

static void release(struct window *window)
{
	if (--window->users)
		return;
	end(window);
	watch_stop(window->watch);
	free(window);
}

void window_release(struct window *window)
{
	pthread_mutex_t *mutex = &window->region->mutex;

	pthread_mutex_lock(mutex);
	release(window);
	pthread_mutex_unlock(mutex);
}

void windows_fix(struct open_region *region)
{
	const struct region *shape = &region->region;
	uint32_t rights = rights_of(shape);
	unsigned int flags = EXPOSE_LASTING | EXPOSE_FIXED |
			     (!rights && shape->access & FI_SEND ? EXPOSE_FOR_SENDS : 0);
	uint64_t start = shape->base;

	if (!shape->basic || !region->device)
		return;
	pthread_mutex_lock(&region->mutex);
	for (size_t i = 0; i < shape->piece_count; start += shape->pieces[i++].iov_len) {
		struct range memory = range_of(shape->pieces[i].iov_base, shape->pieces[i].iov_len);

		if (range_is_empty(memory) || region->fixed[i])
			continue;
		region->fixed[i] = pin(region, region->device, start, memory, rights, flags, NULL);
		if (region->fixed[i] && region->fixed[i]->mr->tag)
			list(region->fixed[i]);
	}
	pthread_mutex_unlock(&region->mutex);
}

void windows_end(struct open_region *region)
{
	pthread_mutex_lock(&region->mutex);
	range_for_each (&region->windows, node, RANGE_ALL)
		end(window_of(node));
	for (size_t i = 0; i < REGION_PIECES; i++) {
		if (region->fixed[i]) {
			end(region->fixed[i]);
			release(region->fixed[i]);
		}
		region->fixed[i] = NULL;
	}
	region->key_terms = 0;
	pthread_mutex_unlock(&region->mutex);
}

void windows_renew(struct open_region *region)
{
	windows_end(region);
	windows_fix(region);
}

bool windows_make_key(struct open_region *region, uint32_t notices, uint64_t *key)
{
	const struct window *window = region->fixed[0];

	if (!window || !window->listed || region->region.piece_count > 1)
		return false;
	region->key_terms = window->terms | notices;
	*key = key_make(window->mr, region->key_terms);
	return true;
}

bool windows_key_lacks(struct open_region *region, uint32_t terms)
{
	pthread_mutex_lock(&region->mutex);

	bool lacks = region->key_terms && terms & ~region->key_terms;

	pthread_mutex_unlock(&region->mutex);
	return lacks;
}

/* From its memory to the region's addresses; the range overlaps it. */
static struct range to_region(const struct window *window, struct range memory)
{
	uint64_t shift = window->node.range.start - window->memory;

	memory = range_common(memory,
			      range_of((void *)window->memory, range_length(window->node.range)));
	return (struct range){memory.start + shift, memory.end + shift};
}

struct range window_changes(const struct window *window)
{
	struct range changes = window->watch ? watch_changes(window->watch) : (struct range){0};

	return range_is_empty(changes) ? changes : to_region(window, changes);
}

static struct window *find(struct open_region *region, uint64_t address)
{
	range_for_each (&region->windows, node, ((struct range){address, address + 1})) {
		if (range_is_empty(window_changes(window_of(node))))
			return window_of(node);
		unlist(window_of(node));
	}
	return NULL;
}

struct window *window_find(struct open_region *region, uint64_t address)
{
	pthread_mutex_lock(&region->mutex);

	struct window *window = find(region, address);

	if (window)
		window->users++;
	pthread_mutex_unlock(&region->mutex);
	return window;
}

/* The memory of an access's first bytes, and the most that a window on it may cover. */
struct site {
	struct link_device *device; /* that it is to be pinned on */
	uint64_t shift;		    /* from memory to the region's addresses */
	struct range core;
	struct range bounds;
};

static struct site find_site(const struct open_region *region, struct link_device *device,
			     uint64_t address, uint64_t length)
{
	size_t offset;
	const struct iovec *piece = region_piece(&region->region, address, &offset);
	uintptr_t at = (uintptr_t)piece->iov_base + offset;

	return (struct site){device,
			     address - at,
			     {at, at + min_size(length, piece->iov_len - offset)},
			     range_of(piece->iov_base, piece->iov_len)};
}

static void narrow(struct site *site, struct range bounds)
{
	site->bounds = range_common(site->bounds, bounds);
	site->core = range_common(site->core, bounds);
}

/* Windows keep to a grid and to the gaps between others. Returns the length of the one before. */
static size_t make_room(struct open_region *region, struct site *site)
{
	size_t size = window_size(region);
	uintptr_t at = site->core.start;
	uintptr_t block = at - (at - site->bounds.start) % size;
	size_t before = 0;

	narrow(site, (struct range){block, block + min_size(size, site->bounds.end - block)});

	struct range around = {site->bounds.start + site->shift, site->bounds.end + site->shift};

	range_for_each (&region->windows, node, around) {
		struct range other = {node->range.start - site->shift,
				      node->range.end - site->shift};

		if (!range_is_empty(window_changes(window_of(node)))) {
			unlist(window_of(node));
			continue;
		}
		narrow(site, range_avoid(site->bounds, (struct range){at, at + 1}, other));
		if (other.end == range_pages(site->core).start || other.end == at)
			before = range_length(other);
	}
	return before;
}

/*
 * Pinning makes pages resident, so a scalable region's window takes in only those that already are.
 * But one that continues another is twice as long, so that filling a region takes few.
 */
static struct window *open_guarded(struct open_region *region, struct site site, size_t before)
{
	struct mapping mapping;

	/* Read-only pages may yet be made writable, and then be copied. */
	if (!mapping_find(site.core.start, &mapping) || mapping.kind != MAPPING_PRIVATE ||
	    !mapping.writable)
		return NULL;
	narrow(&site, mapping.range);

	struct range wanted = range_hull(site.core, range_of((void *)site.core.start, 2 * before));
	struct range memory = probe_resident(range_common(wanted, site.bounds), site.bounds);
	struct range core = range_common(range_pages(site.core), site.bounds);

	memory = watch_avoid_discards(core, memory);

	/* The watch comes first, so that no change after the pinning is missed. */
	struct watch *watch = watch_start(memory, WATCH_FOR_PEERS);

	if (!watch || !range_covers(watch_avoid_discards(core, memory), memory)) {
		watch_stop(watch);
		return NULL;
	}

	struct window *window =
		pin(region, site.device, memory.start + site.shift, memory,
		    rights_of(&region->region) | TERM_GUARDED, EXPOSE_LASTING, watch);

	if (!window || !watch_is_stale(watch))
		return window;
	release(window);
	return NULL;
}

static struct window *open_standing(struct open_region *region, struct site site)
{
	size_t before = make_room(region, &site);
	struct window *window =
		region->region.basic
			? pin(region, site.device, site.bounds.start + site.shift, site.bounds,
			      rights_of(&region->region), EXPOSE_LASTING, NULL)
			: open_guarded(region, site, before);

	if (window)
		list(window);
	return window;
}

struct window *window_open(struct open_region *region, struct link_device *device, uint64_t address,
			   uint64_t length)
{
	pthread_mutex_lock(&region->mutex);

	struct window *window = find(region, address);

	if (window)
		window->users++;
	else
		window = open_standing(region, find_site(region, device, address, length));
	pthread_mutex_unlock(&region->mutex);
	return window;
}

struct window *window_lease(struct open_region *region, struct link_device *device,
			    uint64_t address, uint64_t length, uint32_t right)
{
	size_t most = min_size(window_size(region), LEASE_MAX);

	return pin(region, device, address,
		   find_site(region, device, address, min_size(length, most)).core,
		   right | TERM_LEASE, 0, NULL);
}

bool window_describe(struct window *window, struct peer *peer, uint64_t length,
		     struct wire_window *description)
{
	pthread_mutex_lock(&window->region->mutex);

	struct link_mr *mr = window->mr;

	if (mr)
		*description = (struct wire_window){link_address(mr->tag, window->memory),
						    range_length(window->node.range),
						    stripes_offer(peer, mr, length)};
	pthread_mutex_unlock(&window->region->mutex);
	return mr;
}
