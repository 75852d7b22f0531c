/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Decides which accesses are worth a window, and of what kind. */
#include "proto/rma/exposure.h"

#include <stdlib.h>

#include "memory/mapping.h"

/* A window costs as much as dozens of small accesses in frames. */
#define INTERVAL_MIN 4
/* Where they have earned nothing, or finding the mapping is slow. */
#define INTERVAL_MAX 256
#define REFUSALS_PER_ATTEMPT 16

int exposure_open(struct engine *engine, uint64_t key, struct exposure **exposure)
{
	struct domain_rma *rma = &engine->domain->rma;
	struct exposure *opened =
		hash_reserve(&engine->rma.exposures) ? malloc(sizeof(*opened)) : NULL;

	if (!opened)
		return -FI_ENOMEM;
	pthread_mutex_lock(&rma->mutex);

	struct open_region *region = hash_find(&rma->regions, key);

	if (region) {
		*opened = (struct exposure){.grants = LIST_INITIALIZER(opened->grants),
					    .countdown = INTERVAL_MIN,
					    .interval = INTERVAL_MIN,
					    .serial = ++rma->last_serial,
					    .engine = engine,
					    .region = region};
		list_init(&opened->shares);
		region_view_open(&opened->view, &region->region);
		list_append(&region->exposures, &opened->node);
	}
	pthread_mutex_unlock(&rma->mutex);
	if (!region) {
		free(opened);
		return -FI_ENOKEY;
	}
	if (region->device && !opened->view.region.basic && !mapping_find_is_quick())
		opened->countdown = INTERVAL_MAX;
	hash_set(&engine->rma.exposures, key, opened);
	*exposure = opened;
	return 0;
}

static void recall_shares(struct exposure *exposure)
{
	list_for_each_safe (&exposure->shares, struct inbound_copy, copy, node) {
		peer_link(copy->peer)->copy->shut_regions(copy->peer->session.connection);
		list_detach(&copy->node);
	}
}

static void free_exposure(struct exposure *exposure)
{
	struct domain_rma *rma = &exposure->engine->domain->rma;

	recall_shares(exposure);
	grants_withdraw(&exposure->grants);
	region_view_close(&exposure->view);
	/* Last, since the region may be freed from now on. */
	pthread_mutex_lock(&rma->mutex);
	list_remove(&exposure->node);
	pthread_mutex_unlock(&rma->mutex);
	free(exposure);
}

void exposure_close(struct engine *engine, uint64_t key)
{
	struct exposure *exposure = hash_remove(&engine->rma.exposures, key);

	if (exposure)
		free_exposure(exposure);
}

/* Ends the rkeys with which peers could pass the engine's counters by. */
static void call_for_notices(struct engine *engine, uint32_t notices)
{
	struct domain_rma *rma = &engine->domain->rma;

	engine->rma.notices |= notices;
	pthread_mutex_lock(&rma->mutex);
	rma->notices |= notices;
	hash_for_each (&rma->regions, slot) {
		struct open_region *region = slot->value;

		if (hash_find(&engine->rma.exposures, slot->key) ||
		    windows_key_lacks(region, notices))
			windows_renew(region);
	}
	pthread_mutex_unlock(&rma->mutex);
}

void exposure_close_all(struct engine *engine)
{
	uint32_t notices = engine_notices(engine) & ~engine->rma.notices;

	if (notices)
		call_for_notices(engine, notices);
	else if (!engine->closing)
		return;
	hash_for_each (&engine->rma.exposures, slot)
		free_exposure(slot->value);
	hash_clear(&engine->rma.exposures);
}

static bool may_grant(const struct peer *peer)
{
	return !peer->engine->closing && peer_reach(peer) == REACH_RDMA;
}

static bool give(struct exposure *exposure, struct peer *peer, struct window *window,
		 uint64_t length, bool lookup)
{
	return window && grant_give(peer, &exposure->grants, window,
				    (struct occasion){length, exposure_notices(exposure), lookup});
}

void exposure_grant_unasked(struct exposure *exposure, struct peer *peer, uint64_t address,
			    uint64_t length)
{
	if (--exposure->countdown)
		return;

	bool given = may_grant(peer) && grants_have_room(peer) &&
		     give(exposure, peer,
			  window_open(exposure->region, peer_device(peer), address, length), length,
			  false);

	exposure->interval = given ? INTERVAL_MIN : min_size(2 * exposure->interval, INTERVAL_MAX);
	exposure->countdown = exposure->interval;
}

/* A region's first access gets leases, since many regions have no second. */
static struct window *choose_window(struct exposure *exposure, struct peer *peer,
				    const struct wire_lookup *lookup)
{
	const struct wire_segment *segment = &lookup->segment;
	struct open_region *region = exposure->region;
	struct window *window = NULL;

	exposure->accesses += lookup->first && exposure->accesses < 2;
	if (grants_have_room(peer)) {
		bool tries = exposure->accesses > 1 && !exposure->refusals;

		window = tries ? window_open(region, peer_device(peer), segment->address,
					     segment->length)
			       : window_find(region, segment->address);
		if (tries && !window)
			exposure->refusals = REFUSALS_PER_ATTEMPT;
		else if (exposure->refusals)
			exposure->refusals--;
	}
	if (window || peer->rma.grants.leases == WIRE_LEASES_MAX)
		return window;
	return window_lease(region, peer_device(peer), segment->address, segment->length,
			    lookup->right);
}

int exposure_on_lookup(struct peer *peer, const struct wire_lookup *frame, struct payload payload)
{
	const struct wire_segment *segment = &frame->segment;
	uint64_t rights = frame->right == TERM_WRITE ? FI_REMOTE_WRITE : FI_REMOTE_READ;
	struct exposure *exposure = NULL;

	if (!segment->length || (frame->right != TERM_READ && frame->right != TERM_WRITE))
		return -EPROTO;
	/* Frames follow a refusal, and their answer names any fault. */
	if (!may_grant(peer) || exposure_find(peer->engine, segment->key, &exposure) ||
	    region_check(&exposure->view.region, segment->address, segment->length, rights) ||
	    !give(exposure, peer, choose_window(exposure, peer, frame), segment->length, true))
		grant_nothing(peer);
	return 0;
}
