/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* An engine's view of a region, with the windows on it that peers have been granted. */
#pragma once

#include "core/region.h"
#include "proto/state/peer.h"

struct exposure {
	struct region_view view;
	struct list windows;
	uint32_t refusals; /* accesses to let pass before trying to pin again */
};

int exposure_open(struct engine *engine, uint64_t key, struct exposure **exposure);
/* Afterwards none of the engine's peers can touch the region. Does nothing for an unused key. */
void exposure_close(struct engine *engine, uint64_t key);
void exposure_close_all(struct engine *engine);
/* Lets the peer's adapter reach a checked range from now on, as far as it can be pinned. */
void exposure_grant(struct exposure *exposure, struct peer *peer, uint64_t address,
		    uint64_t length);
/* The peer's session has ended. */
void exposure_forget_grants(struct peer *peer);
void exposure_revoke_stale(struct worker *worker);
int exposure_on_revoked(struct peer *peer, const struct wire_revoke *frame, struct payload payload);

/* -FI_ENOKEY or -FI_ENOMEM, for the initiator to log. */
static inline int exposure_find(struct engine *engine, uint64_t key, struct exposure **exposure)
{
	*exposure = hash_find(&engine->rma.exposures, key);
	return likely(*exposure) ? 0 : exposure_open(engine, key, exposure);
}

/* Revokes the windows whose pages have been replaced. */
static inline void exposure_check_pages(struct worker *worker)
{
	if (unlikely(worker->rma.watch_generation != load_relaxed(&watch_generation)))
		exposure_revoke_stale(worker);
}
