/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* The changes of a session's state. */
#include "proto/connect/session.h"

#include "base/log.h"
#include "core/event_queue.h"
#include "proto/connect/search.h"
#include "proto/message/arrival.h"
#include "proto/rma/exposure.h"
#include "proto/rma/rdma.h"
#include "proto/rma/target.h"
#include "proto/state/reply.h"
#include "proto/state/request.h"

#define BACKOFF_FIRST (500 * MICROSECOND)
#define BACKOFF_MAX (100 * MILLISECOND)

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
	if (peer->session.connection)
		peer_link(peer)->connection_close(peer->session.connection);
	peer->session.connection = NULL;
}

int session_open_connection(struct peer *peer, enum link_kind kind)
{
	struct trace_subject subject = peer->subject;
	struct link *link;
	int error = wake_open_link(peer->engine->worker, kind, subject, &link);

	assert(!peer->session.connection);
	subject.link = kind;
	return error ? error
		     : link->type->connection_open(link, peer, subject, &peer->session.connection);
}

void session_connect(struct peer *peer, uint64_t peer_nonce, const void *data, size_t length)
{
	const struct bindings *bindings = &peer->engine->bindings;
	struct session *session = &peer->session;

	session_enter(peer, SESSION_CONNECTED);
	session->backoff = 0;
	session->proof = (struct proof){0};
	peer_set_timer(peer, CLOCK_NEVER);
	if (session->peer_nonce) {
		add_unshared(&peer->statistics->reconnects, 1);
		trace_event(CONNECTION_RESUME, peer->subject, 0, session_id(session), 0, 0);
	} else {
		session->peer_nonce = peer_nonce;
		peer_note_begin(peer);
		trace_event(SESSION_BEGIN, peer->subject, 0, session_id(session), 0, 0);
		log_info("connected to %s over %s", peer_name(peer).text, peer_link(peer)->name);
		search_report(peer);
		if (peer == peer->engine->call.partner && bindings->events)
			event_queue_write_connection(bindings->events, FI_CONNECTED, bindings->fid,
						     data, length);
	}
	peer_expect(peer);
	peer_wake(peer);
}

void session_wait(struct peer *peer)
{
	struct session *session = &peer->session;
	uint64_t now = clock_now();

	if (peer->session.state == SESSION_CONNECTED)
		session->heard_at = now;
	session_enter(peer, SESSION_WAITING);
	if (!session->peer_nonce)
		session_drop_connection(peer);
	session->backoff =
		session->backoff ? min_size(2 * session->backoff, BACKOFF_MAX) : BACKOFF_FIRST;
	/* Two sides that have seen one break shouldn't dial in step. */
	peer_set_timer(peer, now + session->backoff + session->nonce % session->backoff);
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
