/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * Pins windows of regions and grants them. A withdrawn window's rkey stays in quarantine until each
 * peer that held it has said that it will use it no more.
 */
#include "proto/rma/exposure.h"

#include <stdlib.h>

#include "proto/state/reply.h"

/* Pinning holds the lock, so one access pins only so much. */
#define WINDOWS_PER_ACCESS 16
#define REFUSALS_PER_ATTEMPT 256

struct window {
	struct list node;
	struct list watched_node;
	struct list grants;
	uint64_t key;
	uint64_t start; /* among the region's addresses */
	struct iovec memory;
	uint32_t rights;
	struct link_mr *mr;
	struct watch *watch;
};

struct grant {
	struct list node; /* among its window's, until it is revoked */
	struct peer *peer;
	struct link_device *quarantine; /* where its rkey is kept from use, once it is revoked */
};

/* The copy holds until this engine's exposure_close(). */
static bool find_region(struct domain *domain, uint64_t key, struct region *copy)
{
	pthread_mutex_lock(&domain->rma.mutex);

	const struct region *region = hash_find(&domain->rma.regions, key);

	if (region)
		*copy = *region;
	pthread_mutex_unlock(&domain->rma.mutex);
	return region;
}

int exposure_open(struct engine *engine, uint64_t key, struct exposure **exposure)
{
	struct region region;

	if (!find_region(engine->domain, key, &region))
		return -FI_ENOKEY;

	struct exposure *opened =
		hash_reserve(&engine->rma.exposures) ? malloc(sizeof(*opened)) : NULL;

	if (!opened)
		return -FI_ENOMEM;
	region_view_open(&opened->view, &region);
	list_init(&opened->windows);
	opened->refusals = 0;
	hash_set(&engine->rma.exposures, key, opened);
	*exposure = opened;
	return 0;
}

static const struct link_rdma *rdma_of(const struct peer *peer)
{
	return peer_link(peer)->rdma;
}

static void close_window(struct window *window)
{
	struct wire_revoke revoke = {.head.type = WIRE_REVOKE, .key = window->key};

	if (window->mr)
		revoke.rkey = window->mr->rkey;
	list_for_each_safe (&window->grants, struct grant, grant, node) {
		list_detach(&grant->node);
		if (rdma_of(grant->peer)->quarantine(window->mr->device, revoke.rkey)) {
			grant->quarantine = window->mr->device;
			reply_send(grant->peer, &revoke, sizeof(revoke));
		} else {
			peer_abort(grant->peer, ENOMEM);
		}
	}
	if (window->mr)
		window->mr->device->type->rdma->withdraw(window->mr);
	watch_stop(window->watch);
	list_remove(&window->node);
	list_remove(&window->watched_node);
	free(window);
}

static void free_exposure(struct exposure *exposure)
{
	list_for_each_safe (&exposure->windows, struct window, window, node)
		close_window(window);
	region_view_close(&exposure->view);
	free(exposure);
}

void exposure_close(struct engine *engine, uint64_t key)
{
	struct exposure *exposure = hash_remove(&engine->rma.exposures, key);

	if (exposure)
		free_exposure(exposure);
}

void exposure_close_all(struct engine *engine)
{
	hash_for_each (&engine->rma.exposures, slot)
		free_exposure(slot->value);
	hash_clear(&engine->rma.exposures);
}

void exposure_revoke_stale(struct worker *worker)
{
	worker->rma.watch_generation = atomic_load(&watch_generation);
	list_for_each_safe (&worker->rma.watched, struct window, window, watched_node)
		if (watch_is_stale(window->watch))
			close_window(window);
}

/* Sets the window's bounds and rights. A scalable region's stays within one mapping. */
static bool frame_window(struct window *window, const struct region *region, uint64_t address,
			 size_t size)
{
	size_t offset;
	const struct iovec *piece = region_piece(region, address, &offset);
	size_t before = offset % size;
	uintptr_t at = (uintptr_t)piece->iov_base + offset;
	uintptr_t start = at - before;
	uintptr_t end = start + min_size(size, piece->iov_len - (offset - before));
	struct mapping mapping;

	window->rights = region->access & (FI_REMOTE_READ | FI_REMOTE_WRITE);
	if (!region->basic) {
		if (!probe_mapping(at, &mapping))
			return false;
		start = max_size(start, mapping.start);
		end = min_size(end, mapping.end);
		if (!mapping.writable)
			window->rights &= ~FI_REMOTE_WRITE;
	}
	window->start = address - (at - start);
	window->memory = (struct iovec){(void *)start, end - start};
	return window->rights;
}

static bool pin_window_pages(struct peer *peer, struct window *window, bool basic)
{
	struct worker *worker = peer->engine->worker;
	void *start = window->memory.iov_base;
	size_t length = window->memory.iov_len;

	if (!basic && !(window->watch = watch_start(start, length, &worker->chores)))
		return false;
	window->mr = rdma_of(peer)->expose(peer_device(peer), start, length,
					   window->rights & FI_REMOTE_READ,
					   window->rights & FI_REMOTE_WRITE);
	if (basic || !window->mr)
		return window->mr;
	list_append(&worker->rma.watched, &window->watched_node);
	return watch_sees_all(start, length) && !watch_is_stale(window->watch);
}

static struct window *find_window(struct peer *peer, struct exposure *exposure, uint64_t address)
{
	const struct region *region = &exposure->view.region;

	list_for_each (&exposure->windows, struct window, window, node)
		if (address - window->start < window->memory.iov_len)
			return window;
	if (exposure->refusals) {
		exposure->refusals--;
		return NULL;
	}

	struct window *window = calloc(1, sizeof(*window));

	if (!window)
		return NULL;
	window->key = region->key;
	list_init(&window->grants);
	list_init(&window->watched_node);
	list_prepend(&exposure->windows, &window->node);
	if (!frame_window(window, region, address, rdma_of(peer)->window_size())) {
		close_window(window);
		return NULL;
	}
	if (pin_window_pages(peer, window, region->basic))
		return window;
	close_window(window);
	exposure->refusals = REFUSALS_PER_ATTEMPT;
	return NULL;
}

static void grant_window(struct window *window, struct peer *peer)
{
	uint32_t rkey = window->mr->rkey;

	if (hash_find(&peer->rma.grants, rkey) || !hash_reserve(&peer->rma.grants))
		return;

	struct grant *grant = malloc(sizeof(*grant));
	uint64_t flush_address;
	uint32_t flush_rkey;

	if (!grant)
		return;
	*grant = (struct grant){.peer = peer};
	list_append(&window->grants, &grant->node);
	hash_set(&peer->rma.grants, rkey, grant);
	rdma_of(peer)->flush_target(peer_device(peer), &flush_address, &flush_rkey);

	struct wire_grant frame = {
		.head.type = WIRE_GRANT,
		.rights = window->rights,
		.key = window->key,
		.start = window->start,
		.window = {(uintptr_t)window->memory.iov_base, window->memory.iov_len, rkey},
		.flush_rkey = flush_rkey,
		.flush_address = flush_address};

	reply_send(peer, &frame, sizeof(frame));
}

void exposure_grant(struct exposure *exposure, struct peer *peer, uint64_t address, uint64_t length)
{
	struct engine *engine = peer->engine;
	struct counter *const *counters = engine->bindings.counters;
	const struct region *region = &exposure->view.region;

	/* The adapter would not move a counter. */
	if (counters[COUNT_REMOTE_READ] || counters[COUNT_REMOTE_WRITE] ||
	    region->counters[false] || region->counters[true] || engine->closing)
		return;
	for (int i = 0; length && i < WINDOWS_PER_ACCESS; i++) {
		struct window *window = find_window(peer, exposure, address);

		if (!window)
			return;
		grant_window(window, peer);

		uint64_t covered =
			min_size(length, window->memory.iov_len - (address - window->start));

		address += covered;
		length -= covered;
	}
}

static void free_grant(struct grant *grant, uint32_t rkey)
{
	if (grant->quarantine)
		grant->quarantine->type->rdma->end_quarantine(grant->quarantine, rkey);
	list_remove(&grant->node);
	free(grant);
}

void exposure_forget_grants(struct peer *peer)
{
	hash_for_each (&peer->rma.grants, slot)
		free_grant(slot->value, slot->key);
	hash_clear(&peer->rma.grants);
}

int exposure_on_revoked(struct peer *peer, const struct wire_revoke *frame, struct payload payload)
{
	struct grant *grant = hash_find(&peer->rma.grants, frame->rkey);

	if (!grant || !grant->quarantine)
		return -EPROTO;
	hash_remove(&peer->rma.grants, frame->rkey);
	free_grant(grant, frame->rkey);
	return 0;
}
