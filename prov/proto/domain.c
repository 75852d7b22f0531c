/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* What a domain's engines have in common: devices, shared inboxes and operations' own counters. */
#include <stdlib.h>

#include "base/log.h"
#include "proto/connect/lane_listener.h"
#include "proto/connect/listen.h"
#include "proto/message/arrival.h"
#include "proto/message/receive.h"
#include "proto/state/request.h"
#include "trace/tracer.h"

/* A link with RDMA has a device for each rail. The others that leave the host share one. */
static int open_devices(struct domain *domain, const struct interface_attributes *attributes)
{
	unsigned int index = domain->interface_count++;
	struct interface *interface = &domain->interfaces[index];
	unsigned int kinds = link_kinds_allowed(attributes->rdma);
	int error = 0;

	interface->attributes = *attributes;
	for_each_link_kind (kind) {
		const struct link_type *type = link_types[kind];
		struct link_device *first = index ? domain_device(domain, kind) : NULL;

		if (error || !(kinds & 1U << kind))
			continue;
		if (!index || type->rdma)
			error = type->device_open(&attributes->address, first,
						  &interface->devices[kind]);
		else if (type->traits.resumes)
			interface->devices[kind] = first;
	}
	return error;
}

/* NULL if it has none, or shares the first interface's. */
static struct link_device *own_device(const struct domain *domain, unsigned int interface,
				      enum link_kind kind)
{
	struct link_device *device = domain->interfaces[interface].devices[kind];

	return interface && device == domain_device(domain, kind) ? NULL : device;
}

int domain_open(const struct interface_attributes *interfaces, size_t count, bool manual_progress,
		struct domain **domain)
{
	struct domain *opened = calloc(1, sizeof(*opened) + count * sizeof(struct interface));
	int error = 0;

	if (!opened)
		return log_error(-FI_ENOMEM, "out of memory for a domain");
	*opened = (struct domain){.manual_progress = manual_progress,
				  .mutex = PTHREAD_MUTEX_INITIALIZER,
				  .engines = LIST_INITIALIZER(opened->engines),
				  .inboxes = LIST_INITIALIZER(opened->inboxes),
				  .stations = LIST_INITIALIZER(opened->stations),
				  .listeners_mutex = PTHREAD_MUTEX_INITIALIZER,
				  .serve_lanes = listen_for_lanes};
	lock_open(&opened->shared_lock);
	domain_rma_init(&opened->rma);
	for (size_t i = 0; !error && i < count; i++)
		error = open_devices(opened, &interfaces[i]);
	if (error) {
		domain_close(opened);
		return error;
	}
	trace_start();
	*domain = opened;
	return 0;
}

void domain_set_dscp(struct domain *domain, uint8_t dscp)
{
	for (unsigned int i = 0; i < domain->interface_count; i++)
		for_each_link_kind (kind)
			if (own_device(domain, i, kind) && link_types[kind]->device_set_dscp)
				link_types[kind]->device_set_dscp(own_device(domain, i, kind),
								  dscp);
}

void domain_close(struct domain *domain)
{
	lane_listeners_close(domain);
	for (unsigned int i = domain->interface_count; i--;)
		for_each_link_kind (kind)
			if (own_device(domain, i, kind))
				link_types[kind]->device_close(own_device(domain, i, kind));
	hash_clear(&domain->rma.regions);
	lock_close(&domain->shared_lock);
	free(domain);
}

int domain_open_inbox(struct domain *domain, struct inbox **inbox)
{
	struct inbox *opened = malloc(sizeof(*opened));

	if (!opened)
		return log_error(-FI_ENOMEM, "out of memory for a shared receive context");
	inbox_init(opened, &domain->shared_lock);
	pthread_mutex_lock(&domain->mutex);
	list_append(&domain->inboxes, &opened->domain_node);
	pthread_mutex_unlock(&domain->mutex);
	*inbox = opened;
	return 0;
}

void domain_close_inbox(struct domain *domain, struct inbox *inbox)
{
	pthread_mutex_lock(&domain->mutex);
	list_remove(&inbox->domain_node);
	pthread_mutex_unlock(&domain->mutex);
	inbox_destroy(inbox);
	free(inbox);
}

bool domain_awaits_counter(struct domain *domain, const struct counter *counter)
{
	bool awaits = false;

	pthread_mutex_lock(&domain->mutex);
	/* A receive leaves an inbox for a peer and never goes back, so inboxes come first. */
	list_for_each (&domain->inboxes, struct inbox, inbox, domain_node) {
		lock_acquire(inbox->lock);
		awaits |= receives_use_counter(inbox, counter);
		lock_release(inbox->lock);
	}
	list_for_each (&domain->engines, struct engine, engine, domain_node) {
		engine_lock(engine);
		awaits |= receives_use_counter(&engine->own_inbox, counter) ||
			  requests_use_counter(engine, counter);
		hash_for_each (&engine->peers, slot)
			awaits |= arrivals_use_counter(slot->value, counter);
		engine_unlock(engine);
	}
	pthread_mutex_unlock(&domain->mutex);
	return awaits;
}
