/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* The changes of a peer's state. */
#include "proto/session.h"

#include "base/log.h"
#include "core/event_queue.h"
#include "proto/exposure.h"
#include "proto/keys.h"
#include "proto/message.h"
#include "proto/pull.h"
#include "proto/receive.h"
#include "proto/reply.h"
#include "proto/request.h"

#define BACKOFF_FIRST (500 * MICROSECOND)
#define BACKOFF_MAX (100 * MILLISECOND)

void session_set_timer(struct peer *peer, uint64_t due_at)
{
	if (peer->fault)
		due_at = min_size(due_at, clock_now() + MILLISECOND);
	peer->session.due_at = due_at;
	list_detach(&peer->timed_node);
	if (due_at == CLOCK_NEVER)
		return;
	list_append(&peer->engine->timed, &peer->timed_node);
	task_schedule(&peer->engine->chores, due_at);
}

void session_drop_connection(struct peer *peer)
{
	if (peer->connection)
		link_close(peer->connection);
	peer->connection = NULL;
}

int session_open_verbs(struct peer *peer)
{
	struct trace_subject subject = peer->subject;
	int error = peer->connection ? 0 : attendance_open_verbs(peer->engine);

	subject.link = LINK_VERBS;
	if (!error && !peer->connection)
		peer->connection = verbs_connection_open(peer->engine->verbs, peer, subject);
	return error ? error : peer->connection ? 0 : -ENOMEM;
}

void session_connect(struct peer *peer, uint64_t peer_nonce, const void *data, size_t length)
{
	const struct bindings *bindings = &peer->engine->bindings;
	struct session *session = &peer->session;

	peer->state = PEER_CONNECTED;
	session->backoff = 0;
	session_set_timer(peer, CLOCK_NEVER);
	if (session->peer_nonce) {
		add_unshared(&peer->statistics->reconnects, 1);
		trace_event(CONNECTION_RESUME, peer->subject, 0, session_id(session), 0, 0);
	} else {
		session->peer_nonce = peer_nonce;
		session->sent_before = load_relaxed(&peer->statistics->messages_sent);
		session->received_before = load_relaxed(&peer->statistics->messages_received);
		session->steps_before = peer->steps;
		peer->subject.link = peer->connection->kind;
		statistics_set_link(peer->statistics, peer->connection->kind);
		trace_event(SESSION_BEGIN, peer->subject, 0, session_id(session), 0, 0);
		log_info("connected to %s over %s", peer_name(peer).text,
			 peer_on_verbs(peer) ? "verbs" : "shm");
		if (peer == peer->engine->partner && bindings->events)
			event_queue_write_connection(bindings->events, FI_CONNECTED, bindings->fid,
						     data, length);
	}
	peer_expect(peer);
	peer_review(peer);
	peer_wake(peer);
}

void session_wait(struct peer *peer)
{
	struct session *session = &peer->session;
	uint64_t now = clock_now();

	if (peer->state == PEER_CONNECTED)
		session->heard_at = now;
	if (!session->peer_nonce)
		session_drop_connection(peer);
	peer->state = PEER_WAITING;
	peer_review(peer);
	session->backoff =
		session->backoff ? min_size(2 * session->backoff, BACKOFF_MAX) : BACKOFF_FIRST;
	/* Two sides that have seen one break shouldn't dial in step. */
	session_set_timer(peer, now + session->backoff + session->nonce % session->backoff);
}

void session_abort(struct peer *peer, int error)
{
	if (peer->fault)
		return;
	peer->fault = error;
	peer_review(peer);
	session_set_timer(peer, 0);
}

static void part_from_partner(struct peer *peer, int error)
{
	struct engine *engine = peer->engine;
	const struct bindings *bindings = &engine->bindings;

	engine->partner = NULL;
	peer_drop_routes(peer);
	if (!bindings->events)
		return;
	if (peer->session.peer_nonce)
		event_queue_write_connection(bindings->events, FI_SHUTDOWN, bindings->fid, NULL, 0);
	else
		event_queue_write_error(bindings->events, bindings->fid, error, engine->call_data,
					engine->rejected ? engine->call_length : 0);
}

static void fail_inbound(struct peer *peer, int error)
{
	struct inbound *inbound = &peer->inbound;

	if (inbound->kind == INBOUND_RECEIVE)
		receive_finish(peer, inbound->receive, &inbound->envelope, error);
	inbound->kind = INBOUND_NONE;
}

void session_end(struct peer *peer, int error)
{
	session_drop_connection(peer);
	peer->state = PEER_IDLE;
	peer->fault = 0;
	peer->paused = peer->pausing = false;
	peer->holds++;
	peer_review(peer);
	peer_unstall(peer);
	session_set_timer(peer, CLOCK_NEVER);
	if (peer->session.peer_nonce)
		trace_event(SESSION_END, peer->subject, 0, session_id(&peer->session), 0,
			    peer->session.leaving || error == FI_ECANCELED ? 0 : error);

	replies_clear(peer);
	requests_fail(peer, error);
	pulls_fail(peer, error);
	fail_inbound(peer, error);
	messages_abandon(peer);
	keys_clear(peer);
	exposure_forget_grants(peer);
	if (peer == peer->engine->partner)
		part_from_partner(peer, error);

	peer->flush.wanted = false;
	peer->flush.started = peer->flush.finished;
	peer->session = (struct session){0};
	list_detach(&peer->busy_node);
	peer->holds--;
	peer_release(peer);
}

int session_handle_bye(struct peer *peer, const struct wire_head *frame, struct payload payload)
{
	peer->session.leaving = true;
	return 0;
}
