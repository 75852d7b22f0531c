/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* The windows that peers have been granted. A grant lasts until its holder has returned it. */
#pragma once

#include "proto/rma/window.h"
#include "proto/state/peer.h"

/* What has earned a peer a window. */
struct occasion {
	uint64_t length; /* of the access */
	uint32_t notices;
	bool lookup; /* which is to be answered */
};

/*
 * Takes the caller's use of the window over, and sends GRANT; "siblings" are the grants of its
 * exposure. Returns false, having sent nothing, if the peer cannot get it or would learn nothing.
 */
bool grant_give(struct peer *peer, struct list *siblings, struct window *window,
		struct occasion occasion);
/* Answers a lookup. */
void grant_nothing(struct peer *peer);
/* Lets go of their windows now, and tells the holders. */
void grants_withdraw(struct list *grants);
/* Revokes those whose pages have been replaced. Returns the beacon at which the rest hold. */
uint64_t grants_review(struct worker *worker);
/* After grants_review(): whether an access to the segment by this grant has met replaced pages. */
bool grant_was_stale(struct peer *peer, uint32_t id, const struct wire_segment *segment);
/* Whether this grant was on an earlier region with the same key. */
bool grant_is_outdated(struct peer *peer, uint32_t id, const struct region *region);
/* The peer's session has ended. */
void grants_forget(struct peer *peer);
int grant_on_return(struct peer *peer, const struct wire_answer *frame, struct payload payload);

/* For one that is not a lease. */
static inline bool grants_have_room(const struct peer *peer)
{
	return peer->rma.grants.by_id.count < WIRE_GRANTS_MAX - WIRE_LEASES_MAX;
}
