/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* An engine's view of a region that its peers have used. */
#pragma once

#include "proto/rma/grant.h"

struct exposure {
	struct region_view view;
	struct list grants; /* that hold a window */
	struct list shares; /* of copies that peers are making */
	uint32_t countdown; /* of accesses in frames, until one earns a grant */
	uint32_t interval;  /* between such accesses */
	uint32_t accesses;  /* that have looked it up: 0, 1 or more */
	uint32_t refusals;  /* lookups to answer with leases before trying for more again */
	uint64_t serial;    /* from the same count as regions' */
	struct engine *engine;
	struct open_region *region;
	struct list node; /* among the region's */
};

int exposure_open(struct engine *engine, uint64_t key, struct exposure **exposure);
/* Afterwards none of the engine's grants holds the region. Does nothing for an unused key. */
void exposure_close(struct engine *engine, uint64_t key);
/* When the engine closes, and when it has been bound to a remote counter. */
void exposure_close_all(struct engine *engine);
/* Lets the peer's adapter reach a checked range from now on, if that can be pinned. */
void exposure_grant_unasked(struct exposure *exposure, struct peer *peer, uint64_t address,
			    uint64_t length);
int exposure_on_lookup(struct peer *peer, const struct wire_lookup *frame, struct payload payload);

/* -FI_ENOKEY or -FI_ENOMEM, for the initiator to log. */
static inline int exposure_find(struct engine *engine, uint64_t key, struct exposure **exposure)
{
	*exposure = hash_find(&engine->rma.exposures, key);
	return likely(*exposure) ? 0 : exposure_open(engine, key, exposure);
}

/* The TERM_NOTICE_* that these counters call for. */
static inline uint32_t notices_for(const struct counter *reads, const struct counter *writes)
{
	return (reads ? TERM_NOTICE_READS : 0) | (writes ? TERM_NOTICE_WRITES : 0);
}

static inline uint32_t engine_notices(const struct engine *engine)
{
	return notices_for(engine->bindings.counters[COUNT_REMOTE_READ],
			   engine->bindings.counters[COUNT_REMOTE_WRITE]);
}

static inline uint32_t exposure_notices(const struct exposure *exposure)
{
	struct counter *const *counters = exposure->view.region.counters;

	return engine_notices(exposure->engine) | notices_for(counters[false], counters[true]);
}

/* The peer's session has ended. */
static inline void exposure_forget_grants(struct peer *peer)
{
	grants_forget(peer);
}

/* Revokes the windows whose pages have been replaced. */
static inline void exposure_check_pages(struct worker *worker)
{
	if (unlikely(worker->rma.watch_generation != load_relaxed(&watch_generation)))
		grants_review(worker);
}
