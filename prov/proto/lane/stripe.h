/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * Transfers that use all rails. To their callers they are as those of one connection, but that a
 * write which is done is visible too, and that nothing is ordered behind one before its result.
 */
#pragma once

#include "proto/lane/lanes.h"

/* Whether so many bytes are to be striped. If they could be, asks for the missing lanes. */
bool stripes_suit(struct peer *peer, size_t length);
/* Whether some rail could take no stripe of memory with these rkeys. */
bool stripes_lack_rkey(const struct peer *peer, const struct rkey_set *rkeys);
/* The rkeys by which the peer can reach this memory, in an access of that length. May pin it. */
struct rkey_set stripes_offer(struct peer *peer, struct link_mr *mr, size_t length);

/*
 * As link_rdma's transfer(), which would take only one of the rkeys. All of a token's transfers
 * that are under way must have been started here, or none.
 */
size_t stripes_start(struct peer *peer, const struct transfer *transfer,
		     const struct rkey_set *rkeys);
/* Goes on with those that have had to wait, or have lost their lane. */
void stripes_move(struct peer *peer);
bool stripes_next_result(struct peer *peer, struct transfer_result *result);
/* For a link's result whose token is a TOKEN_STRIPE. Returns its peer. */
struct peer *stripe_take_result(const struct transfer_result *result);

/* The lane is no longer open, or has ended. */
void stripes_leave_lane(struct lane *lane);
/* After all connections have closed. */
void stripes_clear(struct lanes *lanes);

static inline bool stripes_are_under_way(const struct peer *peer)
{
	return peer->lanes && peer->lanes->striped_count;
}
