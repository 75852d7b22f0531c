/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * Events and frames only change what is known of lanes and paths. One review then looks at all of
 * it, and so needs no case for each order in which things can happen.
 */
#include "proto/connect/failover.h"

#include "base/log.h"
#include "base/settings.h"
#include "proto/connect/join.h"
#include "proto/connect/session.h"
#include "proto/connect/setback.h"
#include "proto/lane/lane.h"
#include "proto/lane/news.h"
#include "proto/lane/path.h"
#include "proto/lane/resend.h"
#include "proto/lane/silence.h"
#include "proto/progress/poll.h"
#include "proto/rma/rdma.h"

/* For a lane to open, and then for its peer to move to it. The others are dialled meanwhile. */
#define PATIENCE (16 * SECOND)
/* With no lane left, a path is dialled so long after each better one that may yet answer. */
#define STAGGER (250 * MILLISECOND)
#define STAGGER_TO_SLOWER_LINK (1500 * MILLISECOND)
#define STAGGER_MAX (2 * SECOND)
/* An adapter that has just come back has no listener yet. */
#define REFUSAL_GRACE (2 * SECOND)
#define NEWS_RETRY (50 * MILLISECOND)
#define TICK SECOND
#define TICK_IDLE (3 * SECOND)

struct review {
	struct peer *peer;
	struct lanes *lanes;
	uint64_t now;
	uint64_t next;
};

/* Returns whether the time has come. If not, has the review repeated then. */
static bool is_due(struct review *review, uint64_t time)
{
	if (time > review->now)
		review->next = min_size(review->next, time);
	return time <= review->now;
}

static void on_break(struct lane *lane, int error)
{
	bool carried = lane_carries(lane);

	log_info("a connection to %s has ended: %s", peer_name(lane->peer).text,
		 fi_strerror(-error));
	lane_note_cause(lane, error, WITNESS_LINK);
	if (!lane->failure_noted)
		path_note_setback(lane->peer, lane->way, 0);
	/* The peer gets the same answer for a lane that is not known. */
	if (!lane->opened_at && !lane->has_peer_cursor &&
	    !lane->connection->type->cursor(lane->connection)) {
		lane_close(lane);
		return;
	}
	lane_enter(lane, LANE_ENDED);
	if (carried)
		session_miss_lane(lane);
}

void failover_on_event(struct peer *peer, const struct link_event *event,
		       const struct answer *answer)
{
	struct lane *lane = lane_by_connection(peer->lanes, event->connection);

	peer_set_timer(peer, 0);
	if (event->type == LINK_BROKEN)
		on_break(lane, event->error);
	else if (!join_take_answer(lane, event, answer) && peer->lanes->main->state != LANE_OPEN)
		setback_on_refusal(peer);
}

/* Gives the lane's transfers their results. Only a main lane has frames that matter. */
static bool settle(struct lane *lane)
{
	struct peer *peer = lane->peer;

	if (!lane->connection->type->settle(lane->connection, lane->peer_cursor)) {
		log_warn("%s claims to have more than was sent to it, or less than it has "
			 "acknowledged",
			 peer_name(peer).text);
		peer_abort(peer, EPROTO);
		return false;
	}
	poll_results(lane->link->link);
	if (lane == peer->lanes->main && !resend_collect(lane)) {
		peer_abort(peer,
			   log_error(ENOMEM, "out of memory for the frames to be sent again"));
		return false;
	}
	lane_enter(lane, LANE_SETTLED);
	return true;
}

static void tend(struct review *review, struct lane *lane)
{
	if (lane_is_held(lane))
		lane->since = review->now;

	bool late = lane->state < LANE_OPEN && is_due(review, lane->since + PATIENCE);

	if (lane->state == LANE_DIALLING && lane->has_peer_cursor) {
		lane_enter(lane, LANE_SETTLED);
	} else if (lane->state == LANE_DIALLING && late) {
		join_fail(lane, -ETIMEDOUT);
	} else if (lane_carries(lane) && (lane->has_peer_cursor || late)) {
		lane_note_cause(lane, late ? -ETIMEDOUT : 0, WITNESS_LINK);
		session_end_lane(lane, false);
	} else if (lane->state == LANE_ENDING && lane->has_peer_cursor) {
		lane->connection->type->disconnect(lane->connection, false);
	} else if (lane->state == LANE_ENDED && lane->has_peer_cursor &&
		   lane != review->lanes->main) {
		settle(lane);
	}
}

/* Takes the session from one main lane to the next, as far as that can be done now. */
static void move(struct review *review)
{
	struct peer *peer = review->peer;
	struct lanes *lanes = review->lanes;
	struct lane *best = lane_best_sound(lanes);

	if (best && lanes->main->state == LANE_ENDED && lanes->main->has_peer_cursor &&
	    settle(lanes->main))
		session_move(best);
	if (lanes->main->state != LANE_OPEN)
		return;
	if (best && best != lanes->main && lanes->main->heard) {
		session_end_lane(lanes->main, true);
		return;
	}
	rdma_meet(peer, lanes->main->beacon_rkey);
	resend_move(peer);
	if (peer->session.state == SESSION_RESUMING && list_empty(&lanes->resend)) {
		session_enter(peer, SESSION_CONNECTED);
		peer_expect(peer);
		peer_wake(peer);
	}
}

/* A lane without RDMA is good only for frames, and a path needs only one. */
static void prune(struct lanes *lanes)
{
	const struct lane *kept = lanes->main;
	bool behind_main = false;

	for_each_lane_safe (lanes, lane) {
		bool spare = behind_main &&
			     (!way_has_rdma(lane->way) || way_equal(lane->way, kept->way));

		behind_main |= lane == lanes->main;
		if (spare && lane->state == LANE_DIALLING)
			lane_close(lane);
		else if (spare && lane->state == LANE_OPEN)
			session_end_lane(lane, true);
		else if (lane_is_sound(lane))
			kept = lane;
	}
}

static void probe(struct review *review)
{
	if (is_due(review, review->lanes->probed_at + TICK)) {
		for_each_lane (review->lanes, lane)
			if (lane_carries(lane))
				lane->connection->type->probe(lane->connection);
		review->lanes->probed_at = review->now;
	}
	is_due(review, review->lanes->probed_at + TICK);
}

/*
 * Whether there has been traffic just now. A link without RDMA tries for many minutes to deliver
 * what was sent, and nobody need be waiting for that. So where there are other paths, it is
 * watched.
 */
static bool watch_traffic(struct review *review)
{
	struct lanes *lanes = review->lanes;
	struct connection *main = lanes->main->connection;
	bool watched = lanes->path_count > 1 && !way_has_rdma(lanes->main->way);

	if (lanes->steps != review->peer->tx.steps || (watched && !main->type->drained(main)))
		lanes->active_at = review->now;
	lanes->steps = review->peer->tx.steps;

	bool active = review->now - lanes->active_at < 2 * TICK;

	if (watched && active)
		probe(review);
	else if (watched)
		is_due(review, review->now + TICK_IDLE);
	return active;
}

/* While the main lane works: dials better paths, and the rails that stripes want. */
static void improve(struct review *review)
{
	struct peer *peer = review->peer;
	struct lanes *lanes = review->lanes;
	uint32_t rank = way_rank(peer, lanes->main->way);
	bool active = watch_traffic(review);
	unsigned int rails = 0;

	for_each_path (lanes, path) {
		bool better = way_rank(peer, path->way) < rank;
		bool rail = lanes->wants_rails && rails < settings.rails &&
			    path_is_rail(lanes, path->way);

		if ((better || rail) && !lane_on_way(lanes, path->way, LANE_OPEN)) {
			if (active && is_due(review, max_size(path->rest_until, path->retry_at)))
				join_dial(peer, path);
			if (active || better)
				is_due(review, review->now + (active ? TICK : TICK_IDLE));
			else
				lanes->wants_rails = false;
		}
		rails += rail && !path->error;
	}
}

/* Dials each path when its turn has come. */
static void dial_in_turn(struct review *review)
{
	struct lanes *lanes = review->lanes;
	const struct path *hope = NULL;
	uint64_t delay = 0;

	for_each_path (lanes, path) {
		/* One that has just failed must not win only to fail again. */
		bool rests = lanes->path_count > 1 && path->error && path->rest_until > review->now;

		if (hope && hope->way.kind != path->way.kind)
			delay = max_size(delay, STAGGER_TO_SLOWER_LINK);

		uint64_t turn =
			session_silent_at(&review->peer->session,
					  min_size(delay + (rests ? 2 * STAGGER : 0), STAGGER_MAX));

		if (!lane_on_way(lanes, path->way, LANE_OPEN) &&
		    is_due(review, max_size(turn, path->retry_at)))
			join_dial(review->peer, path);

		const struct lane *lane = lane_on_way(lanes, path->way, LANE_OPEN);

		if (!lane)
			is_due(review, path->retry_at);
		if (!path->error) {
			hope = path;
			/* Another rail may have the queue pair that this one waits for. */
			delay += lane && lane_is_held(lane) ? 0 : STAGGER;
		}
	}
}

/* The negative error with which to give up before FI_WEFT_TIMEOUT, or 0. */
static int find_verdict(struct review *review)
{
	const struct lanes *lanes = review->lanes;
	bool hope = lanes->was_silent;
	int error = 0;

	for_each_path (lanes, path) {
		bool refused = path->error == -ECONNREFUSED;

		if (refused && path->proven && is_due(review, path->refused_at + REFUSAL_GRACE))
			return path->error;
		hope |= !path->error || (path->proven && is_path_failure(path->error));
		if (!error && !is_path_failure(path->error))
			error = path->error;
	}
	return hope ? 0 : error;
}

/* Whether all dials have yet to leave this host, or the peer's has answered on a new lane. */
static bool is_excused(const struct lanes *lanes)
{
	bool held = false;
	bool asked = false;

	for_each_lane (lanes, lane) {
		if (lane->state == LANE_JOINING && lane->told &&
		    lane->connection->type->drained(lane->connection))
			return true;
		if (lane_is_held(lane))
			held = true;
		else if (lane->state < LANE_OPEN)
			asked = true;
	}
	return held && !asked;
}

/* While no main lane is open. Returns false if it has ended the session. */
static bool rescue(struct review *review)
{
	struct peer *peer = review->peer;

	/* Its peer may be stopped, and is then waited for as on any open lane. */
	if (lane_best_sound(review->lanes)) {
		peer->session.heard_at = review->now;
		return true;
	}

	bool expired = setback_count_silence(peer, is_excused(review->lanes));

	/* The turns are measured from that count. Behind it, a timer could be set in the past. */
	review->now = peer->session.counted_at;
	is_due(review, setback_next_count(peer));
	dial_in_turn(review);

	int error = find_verdict(review);

	if (error == -ECONNREFUSED)
		setback_on_refusal(peer);
	else if (error)
		setback_give_up(peer, -error, fi_strerror(-error));
	else if (expired)
		setback_time_out(peer);
	else
		return true;
	return false;
}

/*
 * A link that is short of queue pairs spares a new lane until the peer has answered for all that
 * have ended. A slow peer would otherwise lose each lane before it could move to it.
 */
static void finish_joining(struct review *review)
{
	bool answered = true;

	for_each_lane (review->lanes, lane)
		answered &= lane->state <= LANE_OPEN || lane->peer_has_cursor;
	for_each_lane (review->lanes, lane)
		if (lane->state == LANE_OPEN && lane->connection->joining &&
		    ((answered && lane->told) || is_due(review, lane->since + PATIENCE)))
			lane->connection->joining = false;
}

void failover_review(struct peer *peer)
{
	struct lanes *lanes = peer->lanes;
	struct review review = {peer, lanes, clock_now(), CLOCK_NEVER};

	for_each_lane_safe (lanes, lane)
		tend(&review, lane);
	if (!peer->fault)
		move(&review);
	if (peer->fault)
		return;
	if (lanes->main->state == LANE_OPEN) {
		if (lanes->main->heard)
			prune(lanes);
		improve(&review);
	} else if (!rescue(&review)) {
		return;
	}
	if (peer->session.state == SESSION_RESUMING)
		probe(&review);
	for_each_lane (lanes, lane)
		if (lane->state < LANE_OPEN)
			is_due(&review, lane->since + PATIENCE);
	if (!news_tell(peer))
		is_due(&review, review.now + NEWS_RETRY);
	finish_joining(&review);
	peer_set_timer(peer, review.next);
}

/* With only one path, nothing is gained by knowing early. */
static void heed_silences(struct lanes *lanes, uint32_t from)
{
	for_each_lane (lanes, lane) {
		enum suspicion suspicion = lanes->path_count > 1 && lane->state == LANE_OPEN
						   ? silence_suspects(lane, from)
						   : SUSPICION_NONE;

		if (suspicion == SUSPICION_INTERFACE) {
			lane->connection->type->probe(lane->connection);
		} else if (suspicion == SUSPICION_PATH) {
			lane_note_cause(lane, -ETIMEDOUT, WITNESS_OTHER_SESSION);
			session_end_lane(lane, false);
		}
	}
}

void failover_heed_silences(struct worker *worker)
{
	uint32_t from = worker->silences_seen;

	if (!silence_is_news(worker))
		return;
	worker->silences_seen = silence_count;
	list_for_each (&worker->engines, struct engine, engine, worker_node) {
		hash_for_each (&engine->peers, slot) {
			struct peer *peer = slot->value;

			if (peer->lanes && !peer->fault)
				heed_silences(peer->lanes, from);
		}
	}
}
