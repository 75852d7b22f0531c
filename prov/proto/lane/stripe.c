/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Cuts transfers into a stripe for each rail, and puts their results together in order. */
#include "proto/lane/stripe.h"

#include <stdlib.h>

#include "base/settings.h"

/* Little enough for the measured rates to tell soon, and enough for a peer that doesn't poll. */
#define STRIPED_LENGTH_MAX (8 * MIB)
#define STRIPED_AT_ONCE 8
/* A rail that gets nothing could never show that it has become faster. */
#define SHARE_MIN 32
/* A stripe that fails wherever it goes is at fault itself. */
#define MOVES_MAX 2

struct stripe {
	enum token token;
	struct striped *whole;
	struct lane *lane; /* NULL while it waits for one, and when it is over */
	/* Offsets in the whole. */
	size_t start;
	size_t moved;
	size_t sent;
	size_t end;
	uint64_t began;
	uint64_t beacon; /* where its flush reads to */
	enum transfer_status status;
	unsigned int transfers;
	uint8_t moves;
	bool flushing; /* the last of its transfers is the flush */
	bool over;
};

struct striped {
	struct list node;
	struct peer *peer;
	struct transfer transfer;
	struct rkey_set rkeys;
	bool behind_gap; /* an earlier one with its token has failed */
	unsigned int count;
	struct stripe stripes[];
};

#define for_each_stripe(whole, stripe)                                                             \
	for (struct stripe *stripe = (whole)->stripes; stripe < (whole)->stripes + (whole)->count; \
	     stripe++)

/* Below this, a lane's share does not make up for its work requests. */
static size_t stripe_min(const struct peer *peer)
{
	return max_size(4 * peer_link(peer)->traits.framed_max, 1);
}

bool stripes_suit(struct peer *peer, size_t length)
{
	struct lanes *lanes = peer->lanes;

	if (length < 4 * stripe_min(peer) || peer_reach(peer) != REACH_RDMA || settings.rails < 2)
		return false;
	if (!lanes->wants_rails) {
		lanes->wants_rails = true;
		/* Or the review drops the wish, and a stalled access renews it for ever. */
		lanes->active_at = clock_now();
		peer_set_timer(peer, 0);
	}
	return lanes->rail_count > 1;
}

bool stripes_lack_rkey(const struct peer *peer, const struct rkey_set *rkeys)
{
	for_each_lane (peer->lanes, lane)
		if (lane->stripes && !rkeys->by_rail[lane->way.remote])
			return true;
	return false;
}

/* Pinning can cost more than a rail gains, so each use of the memory adds at most one. */
struct rkey_set stripes_offer(struct peer *peer, struct link_mr *mr, size_t length)
{
	struct rkey_set rkeys;

	mr->rdma->extend(mr, peer_device(peer));
	if (stripes_suit(peer, length))
		for_each_lane (peer->lanes, lane)
			if (lane->stripes && !load_relaxed(&mr->rkeys[lane->way.own]) &&
			    mr->rdma->extend(mr, lane->link->device))
				break;
	for (size_t rail = 0; rail < LINK_RAILS_MAX; rail++)
		rkeys.by_rail[rail] = load_relaxed(&mr->rkeys[rail]);
	return rkeys;
}

static void assign(struct stripe *stripe, struct lane *lane)
{
	stripe->lane = lane;
	stripe->began = clock_now();
	worker_use_link(lane->link);
}

static void unassign(struct stripe *stripe)
{
	if (stripe->lane)
		stripe->lane->link->uses--;
	stripe->lane = NULL;
}

static bool can_take(const struct lane *lane, const struct rkey_set *rkeys)
{
	return lane->stripes && rkeys->by_rail[lane->way.remote];
}

static bool start_piece(struct stripe *stripe, struct transfer transfer)
{
	struct connection *connection = stripe->lane->connection;
	struct peer *peer = stripe->whole->peer;

	transfer.token = stripe;

	size_t length = connection->type->rdma->transfer(connection, &transfer);

	if (!length) {
		peer_stall(peer);
		return false;
	}
	peer_note_step(peer);
	stripe->transfers++;
	if (transfer.flush)
		stripe->flushing = true;
	else
		stripe->sent += length;
	return true;
}

/* The main lane may be beyond FI_WEFT_RAILS, and yet the only one for which there is an rkey. */
static void find_lane(struct stripe *stripe)
{
	const struct striped *whole = stripe->whole;
	struct lane *main = whole->peer->lanes->main;

	for_each_lane (whole->peer->lanes, lane) {
		if (can_take(lane, &whole->rkeys)) {
			assign(stripe, lane);
			return;
		}
	}
	if (main->state == LANE_OPEN && way_has_rdma(main->way) &&
	    whole->rkeys.by_rail[main->way.remote] &&
	    (main->beacon_rkey || !whole->transfer.write)) {
		assign(stripe, main);
		return;
	}
	stripe->status = TRANSFER_NOT_RUN;
	stripe->over = true;
}

static void advance(struct stripe *stripe)
{
	const struct striped *whole = stripe->whole;

	if (!stripe->over && !stripe->lane)
		find_lane(stripe);
	if (stripe->over || stripe->status != TRANSFER_DONE || stripe->lane->state != LANE_OPEN)
		return;
	while (stripe->sent < stripe->end) {
		struct transfer piece = whole->transfer;

		piece.local = (char *)piece.local + stripe->sent;
		piece.remote += stripe->sent;
		piece.length = stripe->end - stripe->sent;
		piece.rkey = whole->rkeys.by_rail[stripe->lane->way.remote];
		if (!start_piece(stripe, piece))
			return;
	}
	if (whole->transfer.write && !stripe->flushing)
		start_piece(stripe, (struct transfer){.flush = true,
						      .local = &stripe->beacon,
						      .length = sizeof(stripe->beacon),
						      .rkey = stripe->lane->beacon_rkey});
}

/* Measured rates count only if all have one. Returns the sum of the weights. */
static double weigh(struct lane *const *lanes, unsigned int count, double *weights)
{
	bool measured = true;
	double sum = 0;
	double raised = 0;

	for (unsigned int i = 0; i < count; i++)
		measured &= lanes[i]->gauge.time != 0;
	for (unsigned int i = 0; i < count; i++) {
		const struct gauge *gauge = &lanes[i]->gauge;

		sum += weights[i] = measured ? (double)gauge->bytes / (double)gauge->time
					     : (double)max_size(lanes[i]->speed, 1);
	}
	for (unsigned int i = 0; i < count; i++)
		raised += weights[i] = weights[i] < sum / SHARE_MIN ? sum / SHARE_MIN : weights[i];
	return raised;
}

static void cut(struct striped *whole, struct lane *const *lanes, unsigned int count)
{
	size_t length = whole->transfer.length;
	size_t grain = stripe_min(whole->peer) >= 4 * KIB ? 4 * KIB : 1;
	double weights[LINK_RAILS_MAX];
	double sum = weigh(lanes, count, weights);
	double before = 0;
	size_t start = 0;

	for (unsigned int i = 0; start < length; i++) {
		size_t end = length;

		if (i + 1 < count) {
			before += weights[i];
			end = align_down((size_t)((double)length * (before / sum)), grain);
		}
		if (end <= start)
			continue;

		struct stripe *stripe = &whole->stripes[whole->count++];

		*stripe = (struct stripe){.token = TOKEN_STRIPE,
					  .whole = whole,
					  .start = start,
					  .moved = start,
					  .sent = start,
					  .end = end};
		if (i < count)
			assign(stripe, lanes[i]);
		start = end;
	}
}

size_t stripes_start(struct peer *peer, const struct transfer *transfer,
		     const struct rkey_set *rkeys)
{
	struct lanes *lanes = peer->lanes;
	size_t length = min_size(transfer->length, STRIPED_LENGTH_MAX);
	size_t most = min_size(max_size(length / stripe_min(peer), 1), LINK_RAILS_MAX);
	struct lane *chosen[LINK_RAILS_MAX];
	unsigned int count = 0;

	for_each_lane (lanes, lane)
		if (count < most && can_take(lane, rkeys))
			chosen[count++] = lane;

	struct striped *whole =
		lanes->striped_count < STRIPED_AT_ONCE
			? malloc(sizeof(*whole) + max_size(count, 1) * sizeof(struct stripe))
			: NULL;

	if (!whole) {
		peer_stall(peer);
		return 0;
	}
	*whole = (struct striped){.peer = peer, .transfer = *transfer, .rkeys = *rkeys};
	whole->transfer.length = length;
	whole->transfer.more = false;
	list_append(&lanes->striped, &whole->node);
	lanes->striped_count++;
	cut(whole, chosen, count);
	for_each_stripe (whole, stripe)
		advance(stripe);
	if (!count)
		peer_wake(peer);
	peer_note_step(peer);
	return length;
}

void stripes_move(struct peer *peer)
{
	list_for_each (&peer->lanes->striped, struct striped, whole, node)
		for_each_stripe (whole, stripe)
			advance(stripe);
}

/* Sums, and not rates: the results of several stripes may be seen at one moment. */
static void measure(const struct stripe *stripe)
{
	struct gauge *gauge = &stripe->lane->gauge;
	uint64_t now = clock_now();

	gauge->bytes += stripe->end - stripe->start - gauge->bytes / 4;
	gauge->time += now - max_size(stripe->began, gauge->idle_at) + 1 - gauge->time / 4;
	gauge->idle_at = now;
}

/*
 * None of its transfers is under way. A write whose lane has ended needs no flush: its bytes were
 * acknowledged, and the end of a connection takes far longer than they need to land.
 */
static void conclude(struct stripe *stripe, bool flushed)
{
	bool lane_works = stripe->lane->state == LANE_OPEN && stripe->status == TRANSFER_DONE;

	if (stripe->whole->transfer.write && !flushed && stripe->lane->state == LANE_ENDING)
		return;
	if (stripe->moved == stripe->end &&
	    (flushed || !lane_works || !stripe->whole->transfer.write)) {
		if (lane_works && !stripe->moves)
			measure(stripe);
		stripe->status = TRANSFER_DONE;
		stripe->over = true;
	} else if (lane_works) {
		return;
	} else if ((stripe->status == TRANSFER_DONE || stripe->status == TRANSFER_NOT_RUN) &&
		   stripe->moves++ < MOVES_MAX) {
		stripe->status = TRANSFER_DONE;
		stripe->sent = stripe->moved;
		stripe->flushing = false;
	} else {
		stripe->status = stripe->status ? stripe->status : TRANSFER_NOT_RUN;
		stripe->over = true;
	}
	unassign(stripe);
	peer_wake(stripe->whole->peer);
}

struct peer *stripe_take_result(const struct transfer_result *result)
{
	struct stripe *stripe = container_of(result->token, struct stripe, token);
	bool flush = !--stripe->transfers && stripe->flushing;

	if (!flush)
		stripe->moved += result->length;
	if (result->status != TRANSFER_DONE) {
		/* Its connection is breaking, which the lane has yet to hear. */
		stripe->lane->stripes = false;
		if (stripe->status == TRANSFER_DONE || result->status == TRANSFER_UNKNOWN)
			stripe->status = result->status;
	}
	if (!stripe->transfers)
		conclude(stripe, flush);
	return stripe->whole->peer;
}

void stripes_leave_lane(struct lane *lane)
{
	list_for_each (&lane->peer->lanes->striped, struct striped, whole, node)
		for_each_stripe (whole, stripe)
			if (stripe->lane == lane && !stripe->transfers)
				conclude(stripe, false);
}

/* A result can tell only of a prefix, so what has moved behind a gap counts as not run. */
static struct transfer_result sum_up(const struct striped *whole)
{
	struct transfer_result result = {whole->transfer.token, 0,
					 whole->behind_gap ? TRANSFER_NOT_RUN : TRANSFER_DONE};

	for (unsigned int i = 0; i < whole->count; i++) {
		const struct stripe *stripe = &whole->stripes[i];

		if (result.status == TRANSFER_DONE)
			result.length = stripe->moved;
		if (result.status == TRANSFER_DONE || stripe->status == TRANSFER_UNKNOWN)
			result.status = stripe->status;
	}
	return result;
}

bool stripes_next_result(struct peer *peer, struct transfer_result *result)
{
	struct lanes *lanes = peer->lanes;

	if (!lanes->striped_count)
		return false;

	struct striped *whole = list_first(&lanes->striped, struct striped, node);

	for_each_stripe (whole, stripe)
		if (!stripe->over)
			return false;
	*result = sum_up(whole);
	if (result->status != TRANSFER_DONE)
		list_for_each (&lanes->striped, struct striped, later, node)
			later->behind_gap |= later->transfer.token == result->token;
	list_remove(&whole->node);
	lanes->striped_count--;
	free(whole);
	peer_note_step(peer);
	return true;
}

void stripes_clear(struct lanes *lanes)
{
	list_for_each_safe (&lanes->striped, struct striped, whole, node) {
		for_each_stripe (whole, stripe)
			unassign(stripe);
		free(whole);
	}
}
