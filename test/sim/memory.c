/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * Scripted registrations, whose rkeys are used again at once, and a process whose pages are all
 * there. Now and then watched pages are replaced by a copy: older registrations then lead nowhere.
 */
#include <stdlib.h>

#include "memory/mapping.h"
#include "memory/probe.h"
#include "memory/watch.h"
#include "plan.h"
#include "scripted.h"

/* An rkey names a slot, its rail, and which life of that adapter it is of. Slot 0 is the beacon. */
#define RKEYS_PER_SLOT 16

struct registration {
	struct link_mr mr;
	int side;
	uint32_t slot;
	struct list node;
	struct range range;
	struct range lost;
	unsigned int flags;
};

struct watch {
	struct list node;
	struct range range;
	struct range changes;
};

static struct {
	struct list registrations;
	struct list watches; /* those for peers */
	struct list listeners;
	const struct link_rdma *rdma;
	unsigned int lives[SIDES][SIM_RAILS];
	uint16_t last_tag;
	size_t window_size;
	bool tight;	/* pinning fails now and then */
	bool restless;	/* pages are replaced */
	bool watchable; /* the regions are anonymous memory */
	uint64_t beacon;
	uint8_t nowhere[REGION_SIZE_MAX];
} memory = {.registrations = LIST_INITIALIZER(memory.registrations),
	    .watches = LIST_INITIALIZER(memory.watches),
	    .listeners = LIST_INITIALIZER(memory.listeners)};

static uint32_t rkey_of(struct link_device *device, uint32_t slot)
{
	return 1 + slot * RKEYS_PER_SLOT + memory.lives[side_of(device)][device->rail] % 4 * 4 +
	       device->rail;
}

static bool can_pin(struct link_device *device, uint32_t odds)
{
	return script.sides[side_of(device)].health[device->rail] != REMOVED &&
	       !(memory.tight && one_in(odds));
}

static uint32_t beacon_rkey(struct link_device *device)
{
	return can_pin(device, 8) ? rkey_of(device, 0) : 0;
}

static size_t window_size(void)
{
	return memory.window_size;
}

static struct registration *find(uint32_t slot)
{
	list_for_each (&memory.registrations, struct registration, registration, node)
		if (registration->slot == slot)
			return registration;
	return NULL;
}

static struct link_mr *expose(struct link_device *device, void *address, size_t length,
			      unsigned int flags)
{
	bool pinned = can_pin(device, 4);
	struct registration *made = pinned || flags & EXPOSE_FIXED ? malloc(sizeof(*made)) : NULL;
	uint32_t slot = 1;

	if (!made)
		return NULL;
	while (find(slot))
		slot++;
	*made = (struct registration){
		.mr = {.rdma = memory.rdma, .tag = pinned ? ++memory.last_tag : 0},
		.side = side_of(device),
		.slot = slot,
		.range = range_of(address, length),
		.flags = pinned ? flags : 0};
	made->mr.rkeys[device->rail] = pinned ? rkey_of(device, slot) : 0;
	list_append(&memory.registrations, &made->node);
	return &made->mr;
}

static struct link_mr *acquire(struct link_device *device, const void *address, size_t *length,
			       bool described)
{
	*length = min_size(*length, memory.window_size);
	return expose(device, (void *)address, *length, EXPOSE_READ);
}

static bool extend(struct link_mr *mr, struct link_device *device)
{
	if (!mr->rkeys[device->rail] && can_pin(device, 4))
		mr->rkeys[device->rail] =
			rkey_of(device, container_of(mr, struct registration, mr)->slot);
	return mr->rkeys[device->rail];
}

void memory_lose(struct link_device *device)
{
	memory.lives[side_of(device)][device->rail]++;
	list_for_each (&memory.registrations, struct registration, registration, node)
		if (registration->side == side_of(device))
			registration->mr.rkeys[device->rail] = 0;
}

static void withdraw(struct link_mr *mr)
{
	struct registration *registration = container_of(mr, struct registration, mr);

	transport_land_writes();
	list_remove(&registration->node);
	free(registration);
}

void memory_reset(struct link_rdma *rdma)
{
	memory.rdma = rdma;
	memset(memory.lives, 0, sizeof(memory.lives));
	memory.last_tag = 0;
	memory.beacon = 0;
	memory.window_size = one_in(2) ? 256 : 32 * KIB;
	memory.tight = one_in(8);
	memory.restless = one_in(2);
	memory.watchable = !one_in(8);
	rdma->beacon_rkey = beacon_rkey;
	rdma->window_size = window_size;
	rdma->acquire = acquire;
	rdma->expose = expose;
	rdma->extend = extend;
	rdma->release = rdma->withdraw = withdraw;
}

/* Leases are spared: an access under way may or may not meet pages that are being replaced. */
static void replace_some_of(struct range range)
{
	uintptr_t start = range.start + draw(range_length(range));
	struct range pages = {start, start + 1 + draw(range.end - start)};

	narrate("%zu bytes are replaced", range_length(pages));
	transport_land_writes();
	list_for_each (&memory.registrations, struct registration, registration, node)
		if (registration->flags & EXPOSE_LASTING &&
		    range_overlaps(registration->range, pages))
			registration->lost = range_hull(registration->lost,
							range_common(registration->range, pages));
	list_for_each (&memory.watches, struct watch, watch, node)
		if (range_overlaps(watch->range, pages))
			watch->changes =
				range_hull(watch->changes, range_common(watch->range, pages));
	memory.beacon += UINT64_C(1) << 32;
	watch_generation += 2;
	list_for_each (&memory.listeners, struct watch_listener, listener, node)
		task_schedule(listener->task, 0);
}

/* Where the transfer's bytes are, or NULL if the adapter refuses it. */
static void *resolve(struct link_device *device, const struct transfer *transfer)
{
	if (transfer->rkey == rkey_of(device, 0))
		return transfer->write || transfer->remote ? NULL : &memory.beacon;

	const struct registration *registration = find((transfer->rkey - 1) / RKEYS_PER_SLOT);

	if (!registration)
		return NULL;

	struct range range =
		range_of((void *)(transfer->remote - link_address(registration->mr.tag, 0)),
			 transfer->length);

	if (registration->side != side_of(device) ||
	    registration->mr.rkeys[device->rail] != transfer->rkey ||
	    !range_covers(registration->range, range) ||
	    !(registration->flags & (transfer->write ? EXPOSE_WRITE : EXPOSE_READ)))
		return NULL;
	return range_overlaps(registration->lost, range) ? memory.nowhere : (void *)range.start;
}

bool memory_allows(struct link_device *device, struct transfer *transfer)
{
	if (memory.restless)
		list_for_each (&memory.watches, struct watch, watch, node)
			if (one_in(8))
				replace_some_of(watch->range);

	void *bytes = resolve(device, transfer);

	transfer->remote = (uintptr_t)bytes;
	return bytes;
}

void memory_check_released(void)
{
	if (!list_empty(&memory.registrations) || !list_empty(&memory.watches) ||
	    !list_empty(&memory.listeners))
		fail("contract", "a registration or a watch is left");
}

bool probe_range(uintptr_t start, size_t length, bool write)
{
	return true;
}

struct range probe_resident(struct range core, struct range bounds)
{
	return one_in(4) ? core : bounds;
}

bool mapping_find(uintptr_t address, struct mapping *mapping)
{
	*mapping = (struct mapping){RANGE_ALL, memory.watchable ? MAPPING_PRIVATE : MAPPING_FILE,
				    true, true};
	return true;
}

bool mapping_find_is_quick(void)
{
	return true;
}

_Atomic uint64_t watch_generation;

struct watch *watch_start(struct range range, enum watch_purpose purpose)
{
	struct watch *watch = malloc(sizeof(*watch));

	if (watch)
		*watch = (struct watch){.node = LIST_INITIALIZER(watch->node), .range = range};
	if (watch && purpose == WATCH_FOR_PEERS)
		list_append(&memory.watches, &watch->node);
	return watch;
}

void watch_stop(struct watch *watch)
{
	if (watch)
		list_remove(&watch->node);
	free(watch);
}

bool watch_is_stale(struct watch *watch)
{
	return !range_is_empty(watch->changes);
}

struct range watch_changes(struct watch *watch)
{
	return watch->changes;
}

uint64_t watch_settle(void)
{
	return memory.beacon;
}

struct range watch_avoid_discards(struct range core, struct range bounds)
{
	return bounds;
}

void watch_listen(struct watch_listener *listener, struct task *task)
{
	listener->task = task;
	list_append(&memory.listeners, &listener->node);
}

void watch_unlisten(struct watch_listener *listener)
{
	list_remove(&listener->node);
}
