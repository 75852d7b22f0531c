/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Opens and closes lanes, and makes every change of their state. */
#include "proto/lane/lane.h"

#include <stdlib.h>

#include "base/log.h"
#include "base/settings.h"
#include "base/source.h"
#include "proto/lane/path.h"
#include "proto/lane/resend.h"
#include "proto/lane/silence.h"
#include "proto/lane/stripe.h"

static bool comes_before(const struct lane *a, const struct lane *b)
{
	uint32_t first = way_rank(a->peer, a->way);
	uint32_t second = way_rank(b->peer, b->way);

	return first == second ? a->id < b->id : first < second;
}

static struct lane *create(struct peer *peer, struct way way, uint64_t id, enum lane_state state)
{
	struct lanes *lanes = peer->lanes;
	struct lane *lane = malloc(sizeof(*lane));
	struct list *position = lanes->all.next;

	if (!lane)
		return NULL;
	*lane = (struct lane){
		.peer = peer, .way = way, .state = state, .id = id, .since = clock_now()};
	while (position != &lanes->all &&
	       comes_before(container_of(position, struct lane, node), lane))
		position = position->next;
	list_append(position, &lane->node);
	lanes->count++;
	return lane;
}

int lane_open(struct peer *peer, struct way way, uint64_t id, struct lane **lane)
{
	struct lane *opened = create(peer, way, id, LANE_DIALLING);

	if (!opened)
		return log_error(-ENOMEM, "out of memory for a connection");

	int error =
		peer_open_connection(peer, way.own, way.kind, &opened->link, &opened->connection);

	if (error) {
		lane_close(opened);
		return error;
	}
	opened->connection->joining = true;
	*lane = opened;
	return 0;
}

struct lane *lane_open_unknown(struct peer *peer, uint64_t id)
{
	struct lane *lane =
		create(peer, (struct way){.kind = peer_link(peer)->kind}, id, LANE_SETTLED);

	/* Its way is made up, so its failure must not count against that path. */
	if (lane)
		lane->failure_noted = true;
	return lane;
}

static void drop_connection(struct lane *lane)
{
	if (lane->connection)
		lane->connection->type->connection_close(lane->connection);
	lane->connection = NULL;
}

void lane_close(struct lane *lane)
{
	drop_connection(lane);
	list_remove(&lane->node);
	lane->peer->lanes->count--;
	free(lane);
}

static void trace_path(const struct lane *lane, enum trace_type type)
{
	const struct path *path = path_find(lane->peer->lanes, lane->way);
	struct trace_subject subject = lane->peer->subject;

	subject.link = lane->way.kind;
	if (tracing())
		trace_record(type, subject, lane->id, lane->way.own | lane->way.remote << 8,
			     path ? source_of(&path->to) : 0, lane->error);
}

void lanes_review(struct peer *peer)
{
	struct lanes *lanes = peer->lanes;
	uint64_t open = 0;
	uint64_t rails = 0;

	lanes->rail_count = 0;
	for_each_lane (lanes, lane) {
		const struct path *path = path_find(lanes, lane->way);

		lane->speed = path ? path->speed : 0;
		lane->stripes = lane->state == LANE_OPEN && lane->beacon_rkey &&
				lanes->rail_count < settings.rails &&
				path_is_rail(lanes, lane->way);
		lanes->rail_count += lane->stripes;
		open += lane->state == LANE_OPEN;
		if (lane->state == LANE_OPEN && way_has_rdma(lane->way))
			rails |= 1U << lane->way.own;
	}
	store_relaxed(&peer->statistics->paths, open);
	store_relaxed(&peer->statistics->rails, rails);
}

void lanes_note_news(struct lanes *lanes)
{
	for_each_lane (lanes, lane)
		lane->told = false;
}

void lane_enter(struct lane *lane, enum lane_state state)
{
#ifndef NDEBUG
#define TO(name) (1U << LANE_##name)
#define X(name, next) next,
	static const unsigned int followers[] = {LANE_STATES(X)};
#undef X
#undef TO
#endif
	struct peer *peer = lane->peer;
	bool was_open = lane->state == LANE_OPEN;

	lock_assert_held(peer->engine->lock);
	assert(followers[lane->state] & 1U << state);
	if (state == LANE_ENDED)
		lane->cursor = lane->connection->type->cursor(lane->connection);
	if (state == LANE_ENDED || (state == LANE_SETTLED && lane->state == LANE_DIALLING))
		lanes_note_news(peer->lanes);
	lane->state = state;
	lane->since = clock_now();
	if (state == LANE_OPEN) {
		lane->opened_at = lane->since;
		lane->heard = true;
		path_note_open(peer, lane->way);
		trace_path(lane, TRACE_PATH_OPEN);
	} else if (state == LANE_ENDED && lane->opened_at) {
		trace_path(lane, TRACE_PATH_END);
	} else if (state == LANE_SETTLED) {
		drop_connection(lane);
	}
	lanes_review(peer);
	/* Lanes that have gone for want of queue pairs must not come back unasked. */
	if (was_open)
		peer->lanes->wants_rails = false;
	if (was_open || state == LANE_ENDED)
		stripes_leave_lane(lane);
}

/* What has silenced one lane may have silenced others: only PATHS clears each of that doubt. */
void lane_note_cause(struct lane *lane, int error, enum witness witness)
{
	if (!is_path_failure(error) || lane->failure_noted)
		return;
	lane->failure_noted = true;
	if (!lane->opened_at) {
		path_note_setback(lane->peer, lane->way, error);
		return;
	}
	lane->error = -error;
	path_note_loss(lane, error, witness != WITNESS_PEER);
	if (error == -ETIMEDOUT && witness != WITNESS_OTHER_SESSION)
		silence_report(lane);
	for_each_lane (lane->peer->lanes, other)
		other->heard = false;
}

void lane_promote(struct lane *lane)
{
	struct lanes *lanes = lane->peer->lanes;

	if (lanes->main)
		lanes->main->link->uses--;
	lanes->main = lane;
	lanes->was_silent = false;
	worker_use_link(lane->link);
}

bool lanes_open(struct peer *peer, uint64_t id, uint32_t beacon_rkey)
{
	struct way way = {.kind = peer_link(peer)->kind};
	struct lanes *lanes = malloc(sizeof(*lanes));

	if (!lanes)
		return false;
	*lanes = (struct lanes){.all = LIST_INITIALIZER(lanes->all),
				.resend = LIST_INITIALIZER(lanes->resend),
				.striped = LIST_INITIALIZER(lanes->striped)};
	peer->lanes = lanes;

	struct lane *lane = paths_open(peer, way.kind) ? create(peer, way, id, LANE_JOINING) : NULL;

	if (!lane) {
		lanes_close(peer);
		return false;
	}
	lane->connection = peer->session.connection;
	lane->link = peer->session.link;
	lane->beacon_rkey = way_has_rdma(way) ? beacon_rkey : 0;
	/* The handshake has said all, but for other listeners, or a beacon that did not fit. */
	lane->told =
		paths_list_listeners(peer->engine, (struct wire_listener[LISTENERS_MAX]){0}) < 2 &&
		(beacon_rkey || !way_has_rdma(way));
	lane_promote(lane);
	lane_enter(lane, LANE_OPEN);
	return true;
}

void lanes_close(struct peer *peer)
{
	struct lanes *lanes = peer->lanes;

	/* No adapter may touch a stripe once it is freed. */
	for_each_lane (lanes, lane) {
		if (lane->opened_at && lane->state < LANE_ENDED)
			trace_path(lane, TRACE_PATH_END);
		drop_connection(lane);
	}
	stripes_clear(lanes);
	resend_clear(lanes);
	if (lanes->main)
		lanes->main->link->uses--;
	for_each_lane_safe (lanes, lane)
		free(lane);
	free(lanes->paths);
	free(lanes);
	peer->lanes = NULL;
	store_relaxed(&peer->statistics->paths, 0);
	store_relaxed(&peer->statistics->rails, 0);
}

struct lane *lane_by_id(const struct lanes *lanes, uint64_t id)
{
	for_each_lane (lanes, lane)
		if (lane->id == id)
			return lane;
	return NULL;
}

struct lane *lane_by_connection(const struct lanes *lanes, const struct connection *connection)
{
	for_each_lane (lanes, lane)
		if (lane->connection == connection)
			return lane;
	return NULL;
}

struct lane *lane_on_way(const struct lanes *lanes, struct way way, enum lane_state furthest)
{
	for_each_lane (lanes, lane)
		if (way_equal(lane->way, way) && lane->state <= furthest)
			return lane;
	return NULL;
}

struct lane *lane_best_sound(const struct lanes *lanes)
{
	for_each_lane (lanes, lane)
		if (lane_is_sound(lane))
			return lane;
	return NULL;
}
