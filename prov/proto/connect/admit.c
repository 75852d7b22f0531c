/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * Decides whether to accept a peer's request for a connection.
 *
 * A request may be stale, so none ever ends a session: only the answer to this side's own dial
 * does. No request is accepted while a connection is open.
 */
#include "proto/connect/admit.h"

#include "base/random.h"
#include "proto/connect/auth.h"
#include "proto/connect/dial.h"
#include "proto/connect/search.h"
#include "proto/connect/session.h"
#include "proto/rma/rdma.h"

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

static int prepare_connection(struct peer *peer, const struct link_type *type)
{
	if (!peer->engine->domain->devices[type->kind])
		return -ENODEV;

	int error = peer->session.connection ? 0 : session_open_connection(peer, type->kind);

	return error || !type->prepare ? error : type->prepare(peer->session.connection);
}

static int accept_connection(struct peer *peer, struct link_connreq *connreq,
			     const struct hello *hello, const struct key *key,
			     struct answer *answer)
{
	const struct link_type *type = connreq->type;
	int error = prepare_connection(peer, type);
	struct connection *connection = peer->session.connection;

	if (error) {
		admit_refuse(connreq, VERDICT_FAILED, -error);
		return error;
	}
	if (type->traits.resumes)
		answer->cursor = type->cursor(connection);
	answer->introduction = rdma_introduce(peer->engine->domain, type->kind);
	auth_sign_acceptance(key, hello, answer);
	error = type->accept(connection, connreq, answer);
	/* A stale request may have a cursor that has long been passed. */
	if (!error && type->traits.resumes &&
	    !type->resume(connection, hello->kind == HELLO_RESUME ? hello->cursor : 0))
		type->disconnect(connection);
	return error;
}

int admit_accept(struct peer *peer, struct link_connreq *connreq, const struct hello *hello,
		 const struct key *key, struct iovec data)
{
	struct session *session = &peer->session;

	if (peer->session.state == SESSION_IDLE)
		session->nonce = random_draw();
	if (!session->peer_nonce)
		session_drop_connection(peer);
	else if (peer->session.state == SESSION_DIALLING)
		peer_link(peer)->abandon_dial(peer->session.connection);

	struct answer answer = {.version = WIRE_VERSION,
				.verdict = VERDICT_ACCEPTED,
				.data_length = data.iov_len,
				.port = peer->engine->station->address.port,
				.nonce = session->nonce};

	if (data.iov_len)
		memcpy(answer.data, data.iov_base, data.iov_len);

	int error = accept_connection(peer, connreq, hello, key, &answer);

	if (!error) {
		session->serial = hello->serial;
		rdma_meet(peer, hello_has_introduction(hello) ? hello->introduction : 0);
		session_connect(peer, hello->nonce, NULL, 0);
	} else if (peer->session.state == SESSION_IDLE) {
		session_end(peer, -error);
	} else {
		session_wait(peer);
	}
	return error;
}

static bool is_resumable(const struct peer *peer, const struct hello *hello)
{
	return peer && peer->session.state != SESSION_IDLE &&
	       peer->session.nonce == hello->peer_nonce &&
	       (!peer->session.peer_nonce || peer->session.peer_nonce == hello->nonce);
}

/* The peer thinks that the open connection is over, unless its request is stale. */
static void doubt_connection(struct peer *peer, const struct hello *hello)
{
	if (!peer_link(peer)->traits.resumes)
		return;
	if (hello->nonce != peer->session.peer_nonce ||
	    (hello->kind == HELLO_RESUME && hello->replaces == peer->session.serial))
		peer_link(peer)->disconnect(peer->session.connection);
	else
		peer_link(peer)->probe(peer->session.connection);
}

static enum verdict judge(struct engine *engine, struct peer *peer, const struct link_type *type,
			  const struct hello *hello)
{
	if (hello->kind == HELLO_RESUME && (!type->traits.resumes || !is_resumable(peer, hello)))
		return VERDICT_GONE;
	if (!peer || peer->session.state == SESSION_IDLE)
		return engine->closing ? VERDICT_GONE : VERDICT_ACCEPTED;

	const struct session *session = &peer->session;

	if (peer->session.state == SESSION_CONNECTED) {
		doubt_connection(peer, hello);
		return VERDICT_LATER;
	}
	if (peer->fault || (session->peer_nonce &&
			    (session->peer_nonce != hello->nonce || type != peer_link(peer))))
		return VERDICT_LATER;
	/* When both dial, the greater nonce keeps its dial. */
	return peer->session.state == SESSION_DIALLING && session->nonce > hello->nonce
		       ? VERDICT_LATER
		       : VERDICT_ACCEPTED;
}

static struct address name_of(const struct link_connreq *connreq, const struct hello *hello)
{
	struct address address = connreq->from;

	address.port = hello->port;
	return address;
}

bool admit_knows_session(struct engine *engine, const struct link_connreq *connreq,
			 const struct hello *hello)
{
	struct address address = name_of(connreq, hello);

	return is_resumable(peer_find(engine, &address, hello->context), hello);
}

void admit_connreq(struct engine *engine, struct link_connreq *connreq, const struct hello *hello)
{
	struct address address = name_of(connreq, hello);

	/* An answer that came first must not be lost with an abandoned dial. */
	dial_take_events(engine->worker);
	/* That has also taken any wake-up, and nothing else would poll for its frames. */
	wake_if_armed(engine->worker);

	struct peer *peer = peer_find(engine, &address, hello->context);
	enum verdict verdict = judge(engine, peer, connreq->type, hello);
	int error = verdict == VERDICT_ACCEPTED ? peer_open(engine, &address, hello->context, &peer)
						: 0;

	if (error || verdict != VERDICT_ACCEPTED)
		admit_refuse(connreq, error ? VERDICT_FAILED : verdict, -error);
	else
		admit_accept(peer, connreq, hello, &engine->station->key, (struct iovec){0});
}
