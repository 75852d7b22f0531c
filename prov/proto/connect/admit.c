/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * Decides whether to accept a peer's request for a connection.
 *
 * A request may be stale, so none ever ends a session: only the answer to this side's own dial
 * does. A further lane changes nothing until the peer has spoken on it.
 */
#include "proto/connect/admit.h"

#include "base/random.h"
#include "proto/connect/auth.h"
#include "proto/connect/dial.h"
#include "proto/connect/search.h"
#include "proto/connect/session.h"
#include "proto/connect/setback.h"
#include "proto/lane/lane.h"

/* A dial that has had no answer for so long may be stuck. Like a held one, it wins no tie. */
#define TIE_PATIENCE SECOND

void admit_refuse(struct link_connreq *connreq, enum verdict verdict, int error)
{
	connreq->type->reject(
		connreq,
		&(struct answer){.version = WIRE_VERSION, .verdict = verdict, .error = error});
}

void admit_challenge(struct station *station, struct link_connreq *connreq, enum verdict verdict)
{
	const struct link_type *type = connreq->type;
	struct challenge challenge = {0};

	if (!type->traits.local && auth_applies(&station->key, type) &&
	    !auth_issue_challenge(station, &challenge))
		verdict = VERDICT_LATER;
	type->reject(connreq, &(struct answer){.version = WIRE_VERSION,
					       .verdict = verdict,
					       .scouted = {challenge, station->link_kinds,
							   search_busy_links(station)}});
}

static int accept_on(struct connection *connection, struct link_device *device,
		     struct link_connreq *connreq, const struct hello *hello, const struct key *key,
		     struct answer *answer)
{
	const struct link_type *type = connreq->type;
	int error = type->prepare ? type->prepare(connection) : 0;

	if (error) {
		admit_refuse(connreq, VERDICT_FAILED, -error);
		return error;
	}
	answer->introduction = device_beacon_rkey(device);
	auth_sign_acceptance(key, hello, answer);
	return type->accept(connection, connreq, answer);
}

static struct answer acceptance(const struct peer *peer)
{
	return (struct answer){.version = WIRE_VERSION,
			       .verdict = VERDICT_ACCEPTED,
			       .port = peer->engine->station->address.port,
			       .nonce = peer->session.nonce};
}

int admit_accept(struct peer *peer, struct link_connreq *connreq, const struct hello *hello,
		 const struct key *key, struct iovec data)
{
	struct session *session = &peer->session;
	enum link_kind kind = connreq->type->kind;

	if (peer->session.state == SESSION_IDLE)
		session->nonce = random_draw();
	session_drop_connection(peer);

	struct answer answer = acceptance(peer);
	int error = domain_device(peer->engine->domain, kind) ? session_open_connection(peer, kind)
							      : -ENODEV;

	answer.data_length = data.iov_len;
	if (data.iov_len)
		memcpy(answer.data, data.iov_base, data.iov_len);
	if (error)
		admit_refuse(connreq, VERDICT_FAILED, -error);
	else
		error = accept_on(session->connection, peer_device(peer), connreq, hello, key,
				  &answer);
	if (!error) {
		session->peer_serial = hello->serial;
		session->peer_serials = UINT32_MAX;
		session_begin(peer, (struct beginning){.peer_nonce = hello->nonce,
						       .lane = hello->nonce + hello->serial,
						       .beacon_rkey = hello_has_introduction(hello)
									      ? hello->introduction
									      : 0});
	} else if (peer->session.state == SESSION_IDLE) {
		session_end(peer, -error);
	} else if (error == -EAGAIN) {
		setback_on_delay(peer);
	} else {
		session_wait(peer);
	}
	return error;
}

/* Each serial is good once. Dials on several paths overtake each other, but not by far. */
static bool spend_serial(struct session *session, uint32_t serial)
{
	uint32_t ahead = serial - session->peer_serial;
	uint32_t behind = -ahead;

	if ((int32_t)ahead > 0) {
		session->peer_serials = (ahead < 32 ? session->peer_serials << ahead : 0) | 1;
		session->peer_serial = serial;
		return true;
	}
	if (behind >= 32 || session->peer_serials & 1U << behind)
		return false;
	session->peer_serials |= 1U << behind;
	return true;
}

/* When both dial, the greater nonce keeps its dial. */
static bool wins_tie(const struct peer *peer, const struct hello *hello)
{
	return peer->session.nonce > hello->nonce;
}

static void accept_lane(struct peer *peer, struct link_connreq *connreq, const struct hello *hello,
			struct way way)
{
	struct lane *own = lane_on_way(peer->lanes, way, LANE_DIALLING);
	struct answer answer = acceptance(peer);
	struct lane *lane = NULL;

	if (peer->fault || peer->lanes->count >= WIRE_LANES_MAX ||
	    (own && wins_tie(peer, hello) && !lane_is_held(own) &&
	     clock_now() - own->since < TIE_PATIENCE)) {
		admit_refuse(connreq, VERDICT_LATER, 0);
		return;
	}

	int error = lane_open(peer, way, hello->nonce + hello->serial, &lane);

	if (!lane) {
		admit_refuse(connreq, VERDICT_FAILED, -error);
		return;
	}
	error = accept_on(lane->connection, lane->link->device, connreq, hello,
			  &peer->engine->station->key, &answer);
	if (error) {
		/* A shortage here is not the peer's silence. */
		if (error == -EAGAIN)
			peer->session.heard_at = clock_now();
		lane_close(lane);
		return;
	}
	/* Only now, or this side's dial would lose its place in the queue for nothing. */
	if (own && !wins_tie(peer, hello))
		lane_close(own);
	lane_enter(lane, LANE_JOINING);
	peer_set_timer(peer, 0);
}

/* Somebody else has the peer's name now, unless the request is stale: a dial will tell. */
static void doubt_session(struct peer *peer, const struct hello *hello)
{
	if (peer->lanes && hello->nonce != peer->session.peer_nonce &&
	    peer->lanes->main->state == LANE_OPEN)
		session_end_lane(peer->lanes->main, true);
}

/* For a request that would begin a session. */
static enum verdict judge(struct engine *engine, struct peer *peer, const struct hello *hello)
{
	if (!peer || peer->session.state == SESSION_IDLE)
		return engine->closing ? VERDICT_GONE : VERDICT_ACCEPTED;
	if (peer->session.peer_nonce) {
		doubt_session(peer, hello);
		return VERDICT_LATER;
	}
	return peer->fault || (peer->session.state == SESSION_DIALLING && wins_tie(peer, hello))
		       ? VERDICT_LATER
		       : VERDICT_ACCEPTED;
}

static void begin_session(struct engine *engine, const struct address *name,
			  struct link_connreq *connreq, const struct hello *hello)
{
	struct peer *peer = peer_find(engine, name, hello->context);
	enum verdict verdict = judge(engine, peer, hello);
	int error =
		verdict == VERDICT_ACCEPTED ? peer_open(engine, name, hello->context, &peer) : 0;

	if (error || verdict != VERDICT_ACCEPTED)
		admit_refuse(connreq, error ? VERDICT_FAILED : verdict, -error);
	else
		admit_accept(peer, connreq, hello, &engine->station->key, (struct iovec){0});
}

static bool awaits_answer(const struct peer *peer)
{
	if (!peer->lanes)
		return peer->session.state == SESSION_DIALLING &&
		       !link_holds_dial(peer->session.connection);
	for_each_lane (peer->lanes, lane)
		if (lane->state == LANE_DIALLING && !lane_is_held(lane))
			return true;
	return false;
}

/*
 * An answer that came first must not be lost with an abandoned dial. Taking it also serves every
 * other dial, so to do that for each request would starve the listener. It may close the peer.
 */
static void take_answer(const struct peer *peer)
{
	if (!peer || !awaits_answer(peer))
		return;

	struct worker *worker = peer->engine->worker;

	dial_take_events(worker);
	/* That has also taken any wake-up, and nothing else would poll for its frames. */
	wake_if_armed(worker);
}

void admit_connreq(struct engine *engine, struct link_connreq *connreq, const struct hello *hello)
{
	struct address name = connreq->from;
	enum link_kind kind = connreq->type->kind;

	name.port = hello->port;
	take_answer(peer_find(engine, &name, hello->context));

	struct peer *peer = peer_find(engine, &name, hello->context);

	/* The answer that began the session here may never have reached the peer. */
	if (peer && peer->lanes && peer->session.peer_nonce == hello->nonce &&
	    engine_has_lanes_on(engine, 0, kind) && spend_serial(&peer->session, hello->serial))
		accept_lane(peer, connreq, hello, (struct way){.kind = kind});
	else
		begin_session(engine, &name, connreq, hello);
}

static struct peer *find_session(struct engine *engine, const struct hello *hello)
{
	struct peer *peer = peer_find_source(engine, hello->source, hello->context);

	return peer && peer->session.state != SESSION_IDLE &&
			       peer->session.nonce == hello->peer_nonce &&
			       (!peer->session.peer_nonce ||
				peer->session.peer_nonce == hello->nonce)
		       ? peer
		       : NULL;
}

static bool is_possible(struct engine *engine, const struct hello *hello, struct way way)
{
	return hello->nonce && engine_has_lanes_on(engine, way.own, way.kind) &&
	       way.remote < (way_has_rdma(way) ? LINK_RAILS_MAX : INTERFACES_MAX);
}

bool admit_lane(struct engine *engine, struct link_connreq *connreq, const struct hello *hello,
		unsigned int interface, const struct address *listener)
{
	struct way way = {connreq->type->kind, interface, hello->interface};

	/* Pairs with the release in engine_enable(). */
	if (engine->context != hello->peer_context || !load_acquire(&engine->enabled))
		return false;
	engine_lock(engine);

	bool passes = find_session(engine, hello) && is_possible(engine, hello, way) &&
		      auth_check_lane(&engine->station->key,
				      (struct hello_route){connreq->type, &connreq->from, listener},
				      hello);

	if (passes)
		take_answer(find_session(engine, hello));

	struct peer *peer = passes ? find_session(engine, hello) : NULL;
	bool fresh = peer && spend_serial(&peer->session, hello->serial);

	if (fresh && peer->lanes)
		accept_lane(peer, connreq, hello, way);
	else if (fresh && !way.own && !way.remote && !session_is_call(peer))
		begin_session(engine, &peer->address, connreq, hello);
	else if (peer)
		admit_refuse(connreq, VERDICT_LATER, 0);
	engine_unlock(engine);
	return peer;
}
