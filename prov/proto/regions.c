/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* A domain's table of regions. */
#include <stdlib.h>

#include "base/log.h"
#include "proto/rma/exposure.h"

_Static_assert(REGION_PIECES == IOV_LIMIT, "a region takes any vector");

static void lock_table(struct domain *domain)
{
	pthread_mutex_lock(&domain->mutex);
	pthread_mutex_lock(&domain->rma.mutex);
}

/* The engines look the changed key up again when a peer next uses it. */
static void unlock_table(struct domain *domain, const struct region *changed)
{
	pthread_mutex_unlock(&domain->rma.mutex);
	if (changed) {
		list_for_each (&domain->engines, struct engine, engine, domain_node) {
			engine_lock(engine);
			exposure_close(engine, changed->key);
			engine_unlock(engine);
		}
	}
	pthread_mutex_unlock(&domain->mutex);
}

int domain_open_region(struct domain *domain, const struct region_attributes *attributes,
		       struct region **region)
{
	struct region *opened = malloc(sizeof(*opened));
	int error = 0;

	if (!opened)
		return log_error(-FI_ENOMEM, "out of memory for a region");
	*opened = (struct region){.key = attributes->key,
				  .length = iov_length(attributes->iov, attributes->iov_count),
				  .access = attributes->access,
				  .basic = attributes->basic,
				  .piece_count = attributes->iov_count};
	for (size_t i = 0; i < attributes->iov_count; i++)
		opened->pieces[i] = attributes->iov[i];
	if (opened->basic)
		opened->base = (uintptr_t)opened->pieces[0].iov_base;

	lock_table(domain);
	opened->serial = ++domain->rma.last_serial;
	if (hash_find(&domain->rma.regions, opened->key))
		error = log_error(-FI_ENOKEY, "key %#" PRIx64 " is already in use in this domain",
				  opened->key);
	else if (!hash_set(&domain->rma.regions, opened->key, opened))
		error = log_error(-FI_ENOMEM, "out of memory for a region");
	unlock_table(domain, NULL);

	if (error)
		free(opened);
	else
		*region = opened;
	return error;
}

void domain_close_region(struct domain *domain, struct region *region)
{
	lock_table(domain);
	hash_remove(&domain->rma.regions, region->key);
	unlock_table(domain, region);
	free(region);
}

void domain_refresh_region(struct domain *domain, struct region *region)
{
	lock_table(domain);
	unlock_table(domain, region);
}

void domain_count_region(struct domain *domain, struct region *region, uint64_t flags,
			 struct counter *counter)
{
	lock_table(domain);
	if (flags & FI_REMOTE_READ)
		region->counters[false] = counter;
	if (flags & FI_REMOTE_WRITE)
		region->counters[true] = counter;
	unlock_table(domain, region);
}
