/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Scripted registrations, and a process whose pages are all there and are never replaced. */
#include <stdlib.h>

#include "memory/probe.h"
#include "memory/watch.h"
#include "sim.h"

#define FLUSH_RKEY 1

struct registration {
	struct link_mr mr;
	struct list node;
	uintptr_t start;
	size_t length;
	bool read;
	bool write;
};

static struct {
	struct list registrations;
	uint32_t last_rkey;
	size_t window_size;
	bool tight; /* pinning fails now and then */
	int quarantined;
	uint8_t flush_byte;
} memory = {.registrations = LIST_INITIALIZER(memory.registrations)};

static void flush_target(struct link_device *device, uint64_t *address, uint32_t *rkey)
{
	*address = (uintptr_t)&memory.flush_byte;
	*rkey = FLUSH_RKEY;
}

static size_t window_size(void)
{
	return memory.window_size;
}

static struct link_mr *expose(struct link_device *device, void *address, size_t length, bool read,
			      bool write)
{
	struct registration *made = memory.tight && one_in(4) ? NULL : malloc(sizeof(*made));

	if (!made)
		return NULL;
	*made = (struct registration){.mr = {device, ++memory.last_rkey},
				      .start = (uintptr_t)address,
				      .length = length,
				      .read = read,
				      .write = write};
	list_append(&memory.registrations, &made->node);
	return &made->mr;
}

static struct link_mr *acquire(struct link_device *device, const void *address, size_t *length)
{
	*length = min_size(*length, memory.window_size);
	return expose(device, (void *)address, *length, true, false);
}

static void withdraw(struct link_mr *mr)
{
	struct registration *registration = container_of(mr, struct registration, mr);

	transport_land_writes();
	list_remove(&registration->node);
	free(registration);
}

static bool quarantine(struct link_device *device, uint32_t rkey)
{
	memory.quarantined++;
	return true;
}

static void end_quarantine(struct link_device *device, uint32_t rkey)
{
	memory.quarantined--;
}

void memory_reset(struct link_rdma *rdma)
{
	memory.last_rkey = FLUSH_RKEY;
	memory.window_size = one_in(2) ? 256 : 32 * KIB;
	memory.tight = one_in(8);
	rdma->flush_target = flush_target;
	rdma->window_size = window_size;
	rdma->acquire = acquire;
	rdma->expose = expose;
	rdma->release = rdma->withdraw = withdraw;
	rdma->quarantine = quarantine;
	rdma->end_quarantine = end_quarantine;
}

bool memory_allows(struct link_device *device, struct transfer *transfer)
{
	if (transfer->rkey == FLUSH_RKEY)
		return !transfer->write && transfer->remote == (uintptr_t)&memory.flush_byte;
	list_for_each (&memory.registrations, struct registration, registration, node)
		if (registration->mr.rkey == transfer->rkey)
			return registration->mr.device == device &&
			       (transfer->write ? registration->write : registration->read) &&
			       transfer->remote >= registration->start &&
			       transfer->remote + transfer->length <=
				       registration->start + registration->length;
	return false;
}

void memory_check_released(void)
{
	if (!list_empty(&memory.registrations) || memory.quarantined)
		fail("contract", "a registration or a quarantine is left");
}

bool probe_range(uintptr_t start, size_t length, bool write)
{
	return true;
}

bool probe_mapping(uintptr_t address, struct mapping *mapping)
{
	*mapping = (struct mapping){0, UINTPTR_MAX, true};
	return true;
}

_Atomic uint64_t watch_generation;

struct watch *watch_start(const void *address, size_t length, struct task *task)
{
	return (struct watch *)&memory;
}

void watch_stop(struct watch *watch)
{
}

bool watch_is_stale(struct watch *watch)
{
	return false;
}

bool watch_sees_all(const void *address, size_t length)
{
	return true;
}
