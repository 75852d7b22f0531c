/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Dials a session's first connection, and passes the links' events and the timers on. */
#include "proto/connect/dial.h"

#include "base/log.h"
#include "base/random.h"
#include "proto/connect/auth.h"
#include "proto/connect/failover.h"
#include "proto/connect/search.h"
#include "proto/connect/session.h"
#include "proto/connect/setback.h"
#include "proto/message/rendezvous_receive.h"
#include "proto/progress/poll.h"

#include "proto/state/station.h"

static struct hello compose(struct peer *peer)
{
	const struct engine *engine = peer->engine;
	const struct station *station = engine->station;
	struct session *session = &peer->session;

	session->scouting = search_scouts(peer) || auth_lacks_challenge(peer);
	/* No two dials of a session are alike, so no acceptance can be played again. */
	session->dial_serial++;

	struct hello hello = {.version = WIRE_VERSION,
			      .kind = HELLO_NEW,
			      .endpoint_type = station->type,
			      .context = engine->context,
			      .peer_context = peer->context,
			      .port = station->address.port,
			      .flags = session->scouting ? HELLO_SCOUT : 0,
			      .nonce = session->nonce,
			      .serial = session->dial_serial};

	if (session_is_call(peer)) {
		hello.kind = HELLO_CALL;
		hello.data_length = engine->call.length;
		hello.data_offset = engine->call.offset;
		memcpy(hello.data, engine->call.data + engine->call.offset,
		       min_size(engine->call.length - engine->call.offset, HELLO_DATA_SIZE));
	}
	if (hello_has_introduction(&hello))
		hello.introduction = device_beacon_rkey(peer_device(peer));
	auth_sign_hello(peer, &hello);
	return hello;
}

/* On this host the kernel reports a death, and a stopped process may take its time. */
static void await_answer(struct peer *peer)
{
	peer_set_timer(peer, peer_is_remote(peer)
				     ? min_size(setback_next_count(peer), search_deadline(peer))
				     : CLOCK_NEVER);
}

static int dial_connection(struct peer *peer)
{
	struct hello hello = compose(peer);
	int error = peer_link(peer)->dial(peer->session.connection, &peer->engine->station->address,
					  &peer->address, &hello);

	if (error)
		return error;
	setback_count_silence(peer, false);
	search_await_scout(peer);
	await_answer(peer);
	return 0;
}

/* Dials on that link, or else on a later one. */
static void search_from(struct peer *peer, enum link_kind kind)
{
	for (int error; kind; kind = search_pass(peer, kind, error)) {
		session_drop_connection(peer);
		error = session_open_connection(peer, kind);
		if (!error)
			error = dial_connection(peer);
		if (error == -EAGAIN)
			setback_on_delay(peer);
		if (!error || error == -EAGAIN)
			return;
	}
	setback_on_failure(peer, search_error(peer));
}

static void dial(struct peer *peer)
{
	trace_event(DIAL, peer->subject, 0, 0, 0, 0);
	session_enter(peer, SESSION_DIALLING);
	search_from(peer, search_begin(peer));
}

static void on_failed_dial(struct peer *peer, int error)
{
	if (error == -EAGAIN)
		setback_on_failure(peer, error);
	else
		search_from(peer, search_pass(peer, peer_link(peer)->kind, error));
}

static void on_no_answer(struct peer *peer)
{
	if (setback_count_silence(peer, link_holds_dial(peer->session.connection))) {
		setback_time_out(peer);
	} else if (clock_now() < search_deadline(peer)) {
		await_answer(peer);
	} else if (search_is_queued(peer)) {
		search_await_scout(peer);
		await_answer(peer);
	} else {
		on_failed_dial(peer, -ETIMEDOUT);
	}
}

void dial_peer(struct peer *peer)
{
	struct engine *engine = peer->engine;

	peer->session.nonce = random_draw();
	peer->session.heard_at = clock_now();
	if (!address_equal(&peer->address, &engine->station->address) ||
	    peer->context != engine->context || session_is_call(peer)) {
		dial(peer);
		return;
	}

	int error = session_open_connection(peer, LINK_INLINED);

	if (!error)
		error = peer_link(peer)->loop(peer->session.connection);
	if (error)
		session_end(peer, -error);
	else
		session_begin(peer, (struct beginning){.peer_nonce = peer->session.nonce});
}

static void on_acceptance(struct peer *peer, const struct answer *answer)
{
	struct session *session = &peer->session;

	if (session->scouting ||
	    !auth_check_acceptance(&peer->engine->station->key, peer_link(peer), session->proof.mac,
				   answer)) {
		setback_give_up(peer, FI_EACCES,
				"whoever has answered there cannot prove to have the key");
	} else if (answer->version != WIRE_VERSION || !answer->nonce ||
		   answer->data_length > CONNECTION_DATA_SIZE) {
		setback_give_up(peer, EPROTO, "its acceptance is malformed");
	} else if (session_is_call(peer) && !peer_change_port(peer, answer->port)) {
		setback_give_up(peer, FI_ENOMEM, "its new address cannot be recorded");
	} else {
		session_begin(peer,
			      (struct beginning){answer->nonce,
						 session->nonce + session->dial_serial,
						 answer->introduction,
						 {(void *)answer->data, answer->data_length}});
	}
}

static void on_call_answer(struct peer *peer, const struct answer *answer)
{
	struct engine *engine = peer->engine;

	if (!session_is_call(peer) || answer->data_length > CONNECTION_DATA_SIZE ||
	    (answer->verdict == VERDICT_MORE &&
	     engine->call.offset + HELLO_DATA_SIZE >= engine->call.length)) {
		setback_give_up(peer, EPROTO, "its answer is malformed");
	} else if (answer->verdict == VERDICT_MORE) {
		engine->call.offset += HELLO_DATA_SIZE;
		auth_take_challenge(peer, answer);
		dial(peer);
	} else {
		engine->call.rejected = true;
		engine->call.length = answer->data_length;
		memcpy(engine->call.data, answer->data, answer->data_length);
		session_end(peer, FI_ECONNREFUSED);
	}
}

static void on_challenge(struct peer *peer, const struct answer *answer)
{
	/* Somebody has been quicker with a copy of the request. */
	if (!peer->session.scouting) {
		setback_on_silence(peer);
		return;
	}
	auth_take_challenge(peer, answer);
	search_note_answer(peer, answer);
	dial(peer);
}

static void on_rejection(struct peer *peer, const struct answer *answer)
{
	int error = answer_error(answer);

	if (answer->version != WIRE_VERSION) {
		log_warn(
			"%s speaks wire version %u, not %u: use one release of weft throughout the "
			"job",
			peer_name(peer).text, answer->version, WIRE_VERSION);
		session_end(peer, EPROTO);
		return;
	}
	if (answer->verdict != VERDICT_KEY && answer->verdict != VERDICT_CHALLENGE)
		peer->session.proof.refused = false;
	switch (answer->verdict) {
	case VERDICT_KEY:
		setback_on_wrong_key(peer, error);
		break;
	case VERDICT_TYPE:
		setback_give_up(peer, FI_ECONNREFUSED, "it is another type of endpoint");
		break;
	case VERDICT_ABSENT:
		setback_on_silence(peer);
		break;
	case VERDICT_LATER:
		setback_on_delay(peer);
		break;
	case VERDICT_GONE:
		setback_on_refusal(peer);
		break;
	case VERDICT_CHALLENGE:
		on_challenge(peer, answer);
		break;
	case VERDICT_MORE:
	case VERDICT_REJECTED:
		on_call_answer(peer, answer);
		break;
	default:
		log_warn("%s could not take the connection: %s", peer_name(peer).text,
			 fi_strerror(error));
		session_end(peer, error);
	}
}

static void on_break(struct peer *peer)
{
	poll_drain(peer);
	if (peer->fault)
		session_end(peer, peer->fault);
	else
		setback_give_up(peer, FI_ECONNRESET,
				peer->leaving ? "it has closed its endpoint"
					      : "its process has gone");
}

static void on_event(const struct link_event *event)
{
	struct peer *peer = event->connection->owner;
	struct answer answer;

	memcpy(&answer, event->answer, sizeof(answer));
	if (event->type == LINK_ACCEPTED || event->type == LINK_REJECTED)
		search_note_traffic(peer->engine->station, event->connection->kind);
	if (event->type == LINK_LOST)
		setback_give_up(peer, -event->error, fi_strerror(-event->error));
	else if (peer->lanes && !(event->type == LINK_BROKEN && peer->leaving))
		failover_on_event(peer, event, &answer);
	else if (event->type == LINK_ACCEPTED)
		on_acceptance(peer, &answer);
	else if (event->type == LINK_REJECTED)
		on_rejection(peer, &answer);
	else if (event->type == LINK_FAILED)
		on_failed_dial(peer, event->error);
	else
		on_break(peer);
}

void dial_take_events(struct worker *worker)
{
	struct link_event event;

	for (unsigned int i = 0; i < worker->link_count; i++) {
		struct link *link = worker->opened[i].link;

		while (link->type->next_event(link, &event))
			on_event(&event);
	}
}

/* A sound peer may still be writing into a receive, which must not complete before it has done. */
static void end_for_fault(struct peer *peer, uint64_t now)
{
	if (peer->fault == ENOMEM && rendezvous_is_helped(peer))
		peer_set_timer(peer, now + MILLISECOND);
	else
		session_end(peer, peer->fault);
}

uint64_t dial_run_timers(struct worker *worker)
{
	struct list due = LIST_INITIALIZER(due);
	uint64_t now = clock_now();
	uint64_t next = CLOCK_NEVER;

	list_for_each_safe (&worker->timed, struct peer, peer, timed_node) {
		if (peer->due_at > now) {
			next = min_size(next, peer->due_at);
		} else {
			list_remove(&peer->timed_node);
			list_append(&due, &peer->timed_node);
		}
	}
	while (!list_empty(&due)) {
		struct peer *peer = list_first(&due, struct peer, timed_node);

		list_detach(&peer->timed_node);
		if (peer->fault)
			end_for_fault(peer, now);
		else if (peer->lanes)
			failover_review(peer);
		else if (peer->session.state == SESSION_WAITING)
			dial(peer);
		else
			on_no_answer(peer);
	}
	return next;
}
