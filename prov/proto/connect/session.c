/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* The changes of a session's state. */
#include "proto/connect/session.h"

#include "base/log.h"
#include "base/random.h"
#include "core/event_queue.h"
#include "proto/connect/lane_listener.h"
#include "proto/connect/search.h"
#include "proto/lane/lane.h"
#include "proto/message/arrival.h"
#include "proto/rma/exposure.h"
#include "proto/rma/rdma.h"
#include "proto/rma/target.h"
#include "proto/state/reply.h"
#include "proto/state/request.h"

void session_enter(struct peer *peer, enum session_state state)
{
#ifndef NDEBUG
#define TO(name) (1U << SESSION_##name)
#define X(name, next) next,
	static const unsigned int followers[] = {SESSION_STATES(X)};
#undef X
#undef TO
#endif

	lock_assert_held(peer->engine->lock);
	assert(followers[peer->session.state] & 1U << state);
	assert(state != SESSION_CONNECTED || peer->session.connection);
	peer->session.state = state;
	peer_review(peer);
}

void session_drop_connection(struct peer *peer)
{
	if (peer->lanes)
		lanes_close(peer);
	else if (peer->session.connection)
		peer_link(peer)->connection_close(peer->session.connection);
	peer->session.connection = NULL;
}

int session_open_connection(struct peer *peer, enum link_kind kind)
{
	assert(!peer->session.connection);
	return peer_open_connection(peer, 0, kind, &peer->session.link, &peer->session.connection);
}

static bool open_lanes(struct peer *peer, const struct beginning *beginning)
{
	lane_listeners_open(peer->engine);
	if (!lanes_open(peer, beginning->lane, beginning->beacon_rkey))
		return false;
	rdma_meet(peer, peer->lanes->main->beacon_rkey);
	return true;
}

void session_begin(struct peer *peer, struct beginning beginning)
{
	const struct bindings *bindings = &peer->engine->bindings;
	struct session *session = &peer->session;

	session->peer_nonce = beginning.peer_nonce;
	if (peer_link(peer)->traits.resumes && !open_lanes(peer, &beginning)) {
		session->peer_nonce = 0;
		session_end(peer, log_error(FI_ENOMEM, "out of memory for a session"));
		return;
	}
	session_enter(peer, SESSION_CONNECTED);
	session->backoff = 0;
	session->proof = (struct proof){0};
	peer_set_timer(peer, peer->lanes && !peer->lanes->main->told ? 0 : CLOCK_NEVER);
	peer_note_begin(peer);
	trace_event(SESSION_BEGIN, peer->subject, 0, session_id(session), 0, 0);
	log_info("connected to %s over %s", peer_name(peer).text, peer_link(peer)->name);
	search_report(peer);
	if (peer == peer->engine->call.partner && bindings->events)
		event_queue_write_connection(bindings->events, FI_CONNECTED, bindings->fid,
					     beginning.data.iov_base, beginning.data.iov_len);
	peer_expect(peer);
	peer_wake(peer);
}

void session_miss_lane(struct lane *lane)
{
	struct peer *peer = lane->peer;

	peer_set_timer(peer, 0);
	if (lane != peer->lanes->main)
		return;
	trace_event(CONNECTION_BREAK, peer->subject, 0, session_id(&peer->session), 0,
		    lane->error ? lane->error : ECONNRESET);
	peer->session.heard_at = clock_now();
	session_enter(peer, SESSION_RESUMING);
	/* A refusal from before says nothing of the peer's fate now. */
	for_each_path (peer->lanes, path)
		if (path->error == -ECONNREFUSED)
			path->error = 0;
}

void session_end_lane(struct lane *lane, bool gently)
{
	lane->connection->type->disconnect(lane->connection, gently);
	lane_enter(lane, LANE_ENDING);
	session_miss_lane(lane);
}

void session_move(struct lane *lane)
{
	struct peer *peer = lane->peer;
	struct session *session = &peer->session;
	enum link_kind before = peer->lanes->main->way.kind;

	lane_promote(lane);
	session->connection = lane->connection;
	session->link = lane->link;
	session->rail = way_has_rdma(lane->way) ? lane->way.remote : 0;
	lanes_review(peer);
	peer_note_link(peer);
	add_unshared(&peer->statistics->reconnects, 1);
	trace_event(CONNECTION_RESUME, peer->subject, 0, session_id(session), 0, 0);
	log_info("the session with %s goes on over %s, from %s", peer_name(peer).text,
		 peer_link(peer)->name,
		 peer->engine->domain->interfaces[lane->way.own].attributes.name);
	if (lane->way.kind > before)
		search_report_fallback(peer, "no rail to it works");
}

void session_start_over(struct peer *peer)
{
	struct session *session = &peer->session;

	trace_event(SESSION_END, peer->subject, 0, session_id(session), 0, 0);
	session_enter(peer, SESSION_WAITING);
	session_drop_connection(peer);
	rdma_forget(peer);
	*session = (struct session){.state = SESSION_WAITING,
				    .parting = session->parting,
				    .nonce = random_draw(),
				    .heard_at = clock_now()};
	session_wait(peer);
}

void session_wait(struct peer *peer)
{
	struct session *session = &peer->session;

	assert(!session->peer_nonce);
	session_enter(peer, SESSION_WAITING);
	session_drop_connection(peer);
	peer_set_timer(peer, clock_now() + session_next_pause(session, &session->backoff));
}

static void part_from_partner(struct peer *peer, int error)
{
	struct engine *engine = peer->engine;
	const struct bindings *bindings = &engine->bindings;

	engine->call.partner = NULL;
	peer_drop_routes(peer);
	if (!bindings->events)
		return;
	if (peer->session.peer_nonce)
		event_queue_write_connection(bindings->events, FI_SHUTDOWN, bindings->fid, NULL, 0);
	else
		event_queue_write_error(bindings->events, bindings->fid, error, engine->call.data,
					engine->call.rejected ? engine->call.length : 0);
}

void session_end(struct peer *peer, int error)
{
	peer_hold(peer);
	session_enter(peer, SESSION_IDLE);
	session_drop_connection(peer);
	if (peer->session.peer_nonce)
		trace_event(SESSION_END, peer->subject, 0, session_id(&peer->session), 0,
			    peer->leaving || error == FI_ECANCELED ? 0 : error);

	replies_clear(peer);
	requests_fail(peer, error);
	arrivals_fail(peer, error);
	target_forget(peer);
	rdma_forget(peer);
	exposure_forget_grants(peer);
	if (peer == peer->engine->call.partner)
		part_from_partner(peer, error);
	peer->session = (struct session){.parting = peer->session.parting};
	peer_note_end(peer);
	requests_check(peer);
	peer_let_go(peer);
}
