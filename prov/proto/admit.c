/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * Decides whether to accept a peer's request for a connection.
 *
 * A request may be stale, so none ever ends a session: only the answer to this side's own dial
 * does. No request is accepted while a connection is open.
 */
#include "base/random.h"
#include "proto/domain.h"
#include "proto/session.h"
#include "proto/station.h"

static int accept_link(struct peer *peer, struct link_request *request, const struct hello *hello,
		       struct answer *answer)
{
	if (request->kind == LINK_SHM)
		return shm_accept(&peer->engine->shm, peer, request, answer, &peer->connection);

	int error = peer->engine->domain->device ? session_open_verbs(peer) : -ENODEV;

	if (!error)
		error = verbs_prepare(peer->connection);
	if (error) {
		station_refuse(request, VERDICT_FAILED, -error);
		return error;
	}
	answer->expected = verbs_expected(peer->connection);
	error = verbs_accept(peer->connection, request, answer);
	/* A stale request may expect what has long been acknowledged. */
	if (!error && !verbs_resume(peer->connection, hello->expected))
		verbs_disconnect(peer->connection);
	return error;
}

int session_accept(struct peer *peer, struct link_request *request, const struct hello *hello,
		   const void *data, size_t length)
{
	struct session *session = &peer->session;

	if (peer->state == PEER_IDLE)
		session->nonce = random_draw();
	if (!session->peer_nonce)
		session_drop_connection(peer);
	else if (peer->state == PEER_DIALLING)
		verbs_abandon_dial(peer->connection);

	struct answer answer = {.version = WIRE_VERSION,
				.verdict = VERDICT_ACCEPTED,
				.data_length = length,
				.port = peer->engine->station->address.port,
				.nonce = session->nonce};

	if (length)
		memcpy(answer.data, data, length);

	int error = accept_link(peer, request, hello, &answer);

	if (!error) {
		session->serial = hello->serial;
		session_connect(peer, hello->nonce, NULL, 0);
	} else if (peer->state == PEER_IDLE) {
		session_end(peer, -error);
	} else {
		session_wait(peer);
	}
	return error;
}

static bool is_resumable(const struct peer *peer, const struct hello *hello)
{
	return peer && peer->state != PEER_IDLE && peer->session.nonce == hello->peer_nonce &&
	       (!peer->session.peer_nonce || peer->session.peer_nonce == hello->nonce);
}

/* The peer thinks that the open connection is over, unless its request is stale. */
static void doubt_connection(struct peer *peer, const struct hello *hello)
{
	if (!peer_on_verbs(peer))
		return;
	if (hello->nonce != peer->session.peer_nonce ||
	    (hello->kind == HELLO_RESUME && hello->replaces == peer->session.serial))
		verbs_disconnect(peer->connection);
	else
		verbs_probe(peer->connection);
}

static enum verdict judge(struct engine *engine, struct peer *peer, enum link_kind link,
			  const struct hello *hello)
{
	if (hello->kind == HELLO_RESUME && (link != LINK_VERBS || !is_resumable(peer, hello)))
		return VERDICT_GONE;
	if (!peer || peer->state == PEER_IDLE)
		return engine->closing ? VERDICT_GONE : VERDICT_ACCEPTED;

	const struct session *session = &peer->session;

	if (peer->state == PEER_CONNECTED) {
		doubt_connection(peer, hello);
		return VERDICT_LATER;
	}
	if (peer->fault ||
	    (session->peer_nonce && (session->peer_nonce != hello->nonce || link != LINK_VERBS)))
		return VERDICT_LATER;
	/* When both dial, the greater nonce keeps its dial. */
	return peer->state == PEER_DIALLING && session->nonce > hello->nonce ? VERDICT_LATER
									     : VERDICT_ACCEPTED;
}

void session_admit(struct engine *engine, struct link_request *request, const struct hello *hello)
{
	struct address address = request->from;

	address.port = hello->port;
	/* An answer that came first must not be lost with an abandoned dial. */
	attendance_take_events(engine);
	/* That has also taken any wake-up, and nothing else would poll for its frames. */
	if (load_relaxed(&engine->keeper) == KEEPER_ASLEEP)
		attendance_rouse(engine);

	struct peer *peer = peer_find(engine, &address, hello->context);
	enum verdict verdict = judge(engine, peer, request->kind, hello);
	int error = verdict == VERDICT_ACCEPTED ? peer_open(engine, &address, hello->context, &peer)
						: 0;

	if (error || verdict != VERDICT_ACCEPTED)
		station_refuse(request, error ? VERDICT_FAILED : verdict, -error);
	else
		session_accept(peer, request, hello, NULL, 0);
}
