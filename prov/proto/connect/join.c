/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* The dialler's side of a lane's handshake. admit.c has the other. */
#include "proto/connect/join.h"

#include "base/log.h"
#include "base/source.h"
#include "proto/connect/auth.h"
#include "proto/lane/lane.h"
#include "proto/lane/path.h"

void join_fail(struct lane *lane, int error)
{
	path_note_setback(lane->peer, lane->way, error);
	lane_close(lane);
}

void join_dial(struct peer *peer, const struct path *path)
{
	const struct station *station = peer->engine->station;
	struct session *session = &peer->session;
	struct hello_route route = {link_types[path->way.kind], path_source(peer, path->way),
				    &path->to};
	struct hello hello = {.version = WIRE_VERSION,
			      .kind = HELLO_LANE,
			      .endpoint_type = station->type,
			      .context = peer->engine->context,
			      .peer_context = peer->context,
			      .nonce = session->nonce,
			      .serial = ++session->dial_serial,
			      .peer_nonce = session->peer_nonce,
			      .source = source_of(&station->address),
			      .interface = path->way.own};
	struct lane *lane = NULL;
	int error = peer->lanes->count < WIRE_LANES_MAX
			    ? lane_open(peer, path->way, hello.nonce + hello.serial, &lane)
			    : -EAGAIN;

	trace_event(DIAL, peer->subject, 0, 0, 0, 0);
	if (!lane) {
		path_note_setback(peer, path->way, error);
		return;
	}
	auth_sign_lane(&station->key, route, &hello);
	memcpy(lane->mac, hello.mac, sizeof(lane->mac));
	error = route.type->dial(lane->connection, route.from, route.to, &hello);
	if (error)
		join_fail(lane, error);
}

static bool is_from_peer(const struct lane *lane, const struct answer *answer)
{
	const struct peer *peer = lane->peer;

	return answer->version == WIRE_VERSION && answer->nonce == peer->session.peer_nonce &&
	       auth_check_acceptance(&peer->engine->station->key, lane->connection->type, lane->mac,
				     answer);
}

static int error_of(const struct link_event *event, const struct answer *answer)
{
	if (event->type == LINK_FAILED)
		return event->error;
	if (event->type == LINK_REJECTED && answer->version == WIRE_VERSION) {
		if (answer->verdict == VERDICT_LATER)
			return -EAGAIN;
		if (answer->verdict == VERDICT_FAILED)
			return -answer_error(answer);
	}
	return -ECONNREFUSED;
}

/* Another address than the name may be some other host's too, in a private network of its own. */
bool join_take_answer(struct lane *lane, const struct link_event *event,
		      const struct answer *answer)
{
	struct peer *peer = lane->peer;
	bool at_name = !lane->way.remote;

	if (event->type == LINK_ACCEPTED && is_from_peer(lane, answer)) {
		lane_enter(lane, LANE_JOINING);
		return true;
	}

	int error = error_of(event, answer);

	if (error == -EAGAIN)
		peer->session.heard_at = clock_now();
	join_fail(lane, error);
	return !at_name || event->type == LINK_FAILED || error != -ECONNREFUSED;
}
