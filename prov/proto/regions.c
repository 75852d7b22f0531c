/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* A domain's table of regions. */
#include <stdlib.h>

#include "base/log.h"
#include "proto/rma/exposure.h"

_Static_assert(REGION_PIECES == IOV_LIMIT, "a region takes any vector");

static struct open_region *open_region_of(struct region *region)
{
	return container_of(region, struct open_region, region);
}

static struct link_device *rdma_device(const struct domain *domain)
{
	for_each_link_kind (kind)
		if (domain_device(domain, kind) && link_types[kind]->rdma)
			return domain_device(domain, kind);
	return NULL;
}

static void free_region(struct open_region *region)
{
	windows_end(region);
	pthread_mutex_destroy(&region->mutex);
	free(region);
}

/* Gives a basic region its final key. */
static int enter(struct domain_rma *rma, struct open_region *opened)
{
	struct region *region = &opened->region;
	uint32_t notices = region->access & FI_RMA_EVENT ? TERM_NOTICE_READS | TERM_NOTICE_WRITES
							 : rma->notices;
	uint64_t key;

	if (windows_make_key(opened, notices, &key) && !hash_find(&rma->regions, key))
		region->key = key;
	region->serial = ++rma->last_serial;
	if (hash_find(&rma->regions, region->key))
		return log_error(-FI_ENOKEY, "key %#" PRIx64 " is already in use in this domain",
				 region->key);
	if (!hash_set(&rma->regions, region->key, opened))
		return log_error(-FI_ENOMEM, "out of memory for a region");
	return 0;
}

int domain_open_region(struct domain *domain, const struct region_attributes *attributes,
		       struct region **region)
{
	struct open_region *opened = malloc(sizeof(*opened));

	if (!opened)
		return log_error(-FI_ENOMEM, "out of memory for a region");
	*opened = (struct open_region){
		.region = {.key = attributes->key,
			   .base = attributes->basic ? (uintptr_t)attributes->iov->iov_base : 0,
			   .length = iov_length(attributes->iov, attributes->iov_count),
			   .access = attributes->access,
			   .basic = attributes->basic,
			   .piece_count = attributes->iov_count},
		.exposures = LIST_INITIALIZER(opened->exposures),
		.device = rdma_device(domain),
		.mutex = PTHREAD_MUTEX_INITIALIZER};
	for (size_t i = 0; i < attributes->iov_count; i++)
		opened->region.pieces[i] = attributes->iov[i];
	windows_fix(opened);
	pthread_mutex_lock(&domain->rma.mutex);

	int error = enter(&domain->rma, opened);

	pthread_mutex_unlock(&domain->rma.mutex);
	if (error)
		free_region(opened);
	else
		*region = &opened->region;
	return error;
}

/* The engine of the region's oldest exposure, if that is not newer than the mark. */
static struct engine *oldest_user(struct domain *domain, struct open_region *region, uint64_t mark)
{
	pthread_mutex_lock(&domain->rma.mutex);

	const struct exposure *oldest =
		list_empty(&region->exposures)
			? NULL
			: list_first(&region->exposures, struct exposure, node);
	struct engine *engine = oldest && oldest->serial <= mark ? oldest->engine : NULL;

	pthread_mutex_unlock(&domain->rma.mutex);
	return engine;
}

/*
 * Ends a change of the table. The engines that were using the region look its key up again when a
 * peer next gives it; no other engine is disturbed.
 */
static void unlock_changed(struct domain *domain, struct open_region *region)
{
	uint64_t mark = domain->rma.last_serial;
	bool used = !list_empty(&region->exposures);

	pthread_mutex_unlock(&domain->rma.mutex);
	if (!used)
		return;
	/* An engine is not freed while this is held. */
	pthread_mutex_lock(&domain->mutex);
	for (struct engine *engine; (engine = oldest_user(domain, region, mark));) {
		engine_lock(engine);
		exposure_close(engine, region->region.key);
		engine_unlock(engine);
	}
	pthread_mutex_unlock(&domain->mutex);
}

void domain_close_region(struct domain *domain, struct region *region)
{
	pthread_mutex_lock(&domain->rma.mutex);
	hash_remove(&domain->rma.regions, region->key);
	unlock_changed(domain, open_region_of(region));
	free_region(open_region_of(region));
}

void domain_refresh_region(struct domain *domain, struct region *region)
{
	windows_renew(open_region_of(region));
	pthread_mutex_lock(&domain->rma.mutex);
	unlock_changed(domain, open_region_of(region));
}

void domain_count_region(struct domain *domain, struct region *region, uint64_t flags,
			 struct counter *counter)
{
	struct open_region *opened = open_region_of(region);
	struct counter *reads = flags & FI_REMOTE_READ ? counter : NULL;
	struct counter *writes = flags & FI_REMOTE_WRITE ? counter : NULL;

	pthread_mutex_lock(&domain->rma.mutex);
	if (reads)
		region->counters[false] = reads;
	if (writes)
		region->counters[true] = writes;
	/* Its next regions will probably get counters too, and their keys can say so. */
	domain->rma.notices |= notices_for(reads, writes);

	bool passable = !list_empty(&opened->exposures) ||
			windows_key_lacks(opened, notices_for(reads, writes));

	unlock_changed(domain, opened);
	if (passable)
		windows_renew(opened);
}
