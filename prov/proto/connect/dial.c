/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Dials a peer, and acts on the answer, on a break and on silence. */
#include "proto/connect/dial.h"

#include "base/log.h"
#include "base/random.h"
#include "base/settings.h"
#include "proto/connect/search.h"
#include "proto/connect/session.h"
#include "proto/message/rendezvous_receive.h"
#include "proto/progress/poll.h"
#include "proto/state/station.h"

/* A peer whose address is known beforehand may start a little after those who dial it. */
#define GRACE (2 * SECOND)

static bool is_call(const struct peer *peer)
{
	return peer == peer->engine->call.partner && !peer->session.peer_nonce;
}

static struct hello compose(struct peer *peer)
{
	const struct engine *engine = peer->engine;
	const struct station *station = engine->station;
	struct session *session = &peer->session;
	struct hello hello = {.version = WIRE_VERSION,
			      .kind = HELLO_NEW,
			      .endpoint_type = station->type,
			      .context = engine->context,
			      .peer_context = peer->context,
			      .port = station->address.port,
			      .job = station->job,
			      .flags = search_scouts(peer) ? HELLO_SCOUT : 0,
			      .nonce = session->nonce,
			      .serial = session->dial_serial = (uint32_t)random_draw()};

	if (session->peer_nonce) {
		hello.kind = HELLO_RESUME;
		hello.cursor = peer_link(peer)->cursor(peer->session.connection);
		hello.peer_nonce = session->peer_nonce;
		hello.replaces = session->serial;
	} else if (is_call(peer)) {
		hello.kind = HELLO_CALL;
		hello.data_length = engine->call.length;
		hello.data_offset = engine->call.offset;
		memcpy(hello.data, engine->call.data + engine->call.offset,
		       min_size(engine->call.length - engine->call.offset, HELLO_DATA_SIZE));
	}
	return hello;
}

static void give_up(struct peer *peer, int error, const char *reason)
{
	if (peer->session.peer_nonce && !peer_is_waited_for(peer) && error == FI_ECONNRESET)
		log_info("the session with %s has ended: %s", peer_name(peer).text, reason);
	else
		log_warn("cannot reach %s: %s", peer_name(peer).text, reason);
	session_end(peer, error);
}

/* Accepting a stale request begins a session that the other side knows nothing of. */
static bool is_unused(const struct peer *peer)
{
	return peer->tx.steps == peer->steps_before && list_empty(&peer->tx.replies) &&
	       !peer->heard && peer != peer->engine->call.partner;
}

static void start_over(struct peer *peer)
{
	trace_event(SESSION_END, peer->subject, 0, session_id(&peer->session), 0, 0);
	peer->session.nonce = random_draw();
	peer->session.peer_nonce = peer->session.backoff = 0;
	peer->session.search = (struct search){0};
	peer->session.heard_at = clock_now();
	session_wait(peer);
}

static void on_refusal(struct peer *peer)
{
	const struct address *own = &peer->engine->station->address;
	bool local = address_is_loopback(&peer->address) || address_same_ip(own, &peer->address);

	if (peer->session.peer_nonce && is_unused(peer) && peer_has_requests(peer, REQUESTS_QUEUED))
		start_over(peer);
	else if (peer->session.peer_nonce)
		give_up(peer, FI_ECONNRESET, "its endpoint has gone");
	else if (!is_call(peer) && clock_now() - peer->session.heard_at < GRACE)
		session_wait(peer);
	else if (local || search_leaves_host(peer))
		give_up(peer, FI_ECONNREFUSED,
			"no endpoint listens there on a link that both allow");
	else
		give_up(peer, FI_EHOSTUNREACH,
			"it is not on this host, and this endpoint has no link to others (it needs "
			"an RDMA device and verbs in FI_WEFT_LINKS, or tcp there, which \"weft "
			"run\" "
			"or an auth key also turns on)");
}

static uint64_t silence_deadline(const struct peer *peer)
{
	uint64_t heard_at = peer->session.heard_at;

	return settings.timeout && settings.timeout < CLOCK_NEVER - heard_at
		       ? heard_at + settings.timeout
		       : CLOCK_NEVER;
}

static void on_silence(struct peer *peer)
{
	if (clock_now() >= silence_deadline(peer))
		give_up(peer, FI_ETIMEDOUT, "it has not answered within FI_WEFT_TIMEOUT");
	else
		session_wait(peer);
}

static void on_delay(struct peer *peer)
{
	peer->session.heard_at = clock_now();
	session_wait(peer);
}

static void on_failure(struct peer *peer, int error)
{
	if (error == -ECONNREFUSED)
		on_refusal(peer);
	else if (error == -ETIMEDOUT)
		on_silence(peer);
	else if (error == -EAGAIN)
		on_delay(peer);
	else if (error == -EACCES && peer->session.search.errors[LINK_INLINED] == error)
		give_up(peer, FI_EACCES,
			"it belongs to another user, so shared memory is closed to it, and no "
			"other "
			"link that both allow leads there");
	else
		give_up(peer, -error, fi_strerror(-error));
}

static uint64_t answer_deadline(const struct peer *peer)
{
	/* On this host the kernel reports a death, and a stopped process may take its time. */
	uint64_t deadline = peer_is_remote(peer) ? silence_deadline(peer) : CLOCK_NEVER;

	return search_scouts(peer) ? min_size(deadline, clock_now() + search_patience(peer))
				   : deadline;
}

static int dial_connection(struct peer *peer)
{
	struct hello hello = compose(peer);
	int error = peer_link(peer)->dial(peer->session.connection, &peer->engine->station->address,
					  &peer->address, &hello);

	if (!error)
		peer_set_timer(peer, answer_deadline(peer));
	return error;
}

/* For a session that has yet to begin: dials on that link, or else on a later one. */
static void search_from(struct peer *peer, enum link_kind kind)
{
	for (int error; kind; kind = search_pass(peer, kind, error)) {
		session_drop_connection(peer);
		error = session_open_connection(peer, kind);
		if (!error)
			error = dial_connection(peer);
		if (error == -EAGAIN)
			on_delay(peer);
		if (!error || error == -EAGAIN)
			return;
	}
	on_failure(peer, search_error(peer));
}

/* A session stays on its link. */
static void dial(struct peer *peer)
{
	trace_event(DIAL, peer->subject, 0, 0, 0, 0);
	session_enter(peer, SESSION_DIALLING);
	if (!peer->session.peer_nonce) {
		search_from(peer, search_begin(peer));
		return;
	}

	int error = dial_connection(peer);

	if (error)
		on_failure(peer, error);
}

static void on_failed_dial(struct peer *peer, int error)
{
	if (peer->session.peer_nonce || error == -EAGAIN)
		on_failure(peer, error);
	else
		search_from(peer, search_pass(peer, peer_link(peer)->kind, error));
}

static void on_no_answer(struct peer *peer)
{
	if (!search_scouts(peer) || clock_now() >= silence_deadline(peer))
		on_silence(peer);
	else if (search_is_queued(peer))
		peer_set_timer(peer, answer_deadline(peer));
	else
		on_failed_dial(peer, -ETIMEDOUT);
}

void dial_peer(struct peer *peer)
{
	struct engine *engine = peer->engine;

	peer->session.nonce = random_draw();
	peer->session.heard_at = clock_now();
	if (!address_equal(&peer->address, &engine->station->address) ||
	    peer->context != engine->context || is_call(peer)) {
		dial(peer);
		return;
	}

	int error = session_open_connection(peer, LINK_INLINED);

	if (!error)
		error = peer_link(peer)->loop(peer->session.connection);
	if (error)
		session_end(peer, -error);
	else
		session_connect(peer, peer->session.nonce, NULL, 0);
}

static void on_acceptance(struct peer *peer, const struct answer *answer)
{
	struct session *session = &peer->session;

	if (answer->version != WIRE_VERSION || !answer->nonce ||
	    answer->data_length > CONNECTION_DATA_SIZE ||
	    (session->peer_nonce && session->peer_nonce != answer->nonce) ||
	    (peer_link(peer)->traits.resumes &&
	     !peer_link(peer)->resume(session->connection, answer->cursor))) {
		give_up(peer, EPROTO, "its acceptance is malformed");
	} else if (is_call(peer) && !peer_change_port(peer, answer->port)) {
		give_up(peer, FI_ENOMEM, "its new address cannot be recorded");
	} else {
		session->serial = session->dial_serial;
		session_connect(peer, answer->nonce, answer->data, answer->data_length);
	}
}

static void on_call_answer(struct peer *peer, const struct answer *answer)
{
	struct engine *engine = peer->engine;

	if (!is_call(peer) || answer->data_length > CONNECTION_DATA_SIZE ||
	    (answer->verdict == VERDICT_MORE &&
	     engine->call.offset + HELLO_DATA_SIZE >= engine->call.length)) {
		give_up(peer, EPROTO, "its answer is malformed");
	} else if (answer->verdict == VERDICT_MORE) {
		engine->call.offset += HELLO_DATA_SIZE;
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
	if (!search_scouts(peer)) {
		give_up(peer, EPROTO, "its answer is malformed");
		return;
	}
	search_note_answer(peer, answer);
	dial(peer);
}

static void on_rejection(struct peer *peer, const struct answer *answer)
{
	int error = answer->error && answer->error <= EHWPOISON ? answer->error : EPROTO;

	if (answer->version != WIRE_VERSION) {
		log_warn(
			"%s speaks wire version %u, not %u: use one release of weft throughout the "
			"job",
			peer_name(peer).text, answer->version, WIRE_VERSION);
		session_end(peer, EPROTO);
		return;
	}
	switch (answer->verdict) {
	case VERDICT_JOB:
		give_up(peer, FI_EACCES, "it has another auth key (auth_key, or FI_WEFT_AUTH_KEY)");
		break;
	case VERDICT_TYPE:
		give_up(peer, FI_ECONNREFUSED, "it is another type of endpoint");
		break;
	case VERDICT_ABSENT:
		on_silence(peer);
		break;
	case VERDICT_LATER:
		on_delay(peer);
		break;
	case VERDICT_GONE:
		on_refusal(peer);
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

static void on_break(struct peer *peer, int error)
{
	poll_drain(peer);
	if (peer->fault) {
		session_end(peer, peer->fault);
	} else if (!peer_link(peer)->traits.resumes || peer->leaving) {
		give_up(peer, FI_ECONNRESET,
			peer->leaving ? "it has closed its endpoint" : "its process has gone");
	} else {
		log_info("the connection to %s broke (%s): connecting anew", peer_name(peer).text,
			 fi_strerror(-error));
		trace_event(CONNECTION_BREAK, peer->subject, 0, session_id(&peer->session), 0,
			    -error);
		session_wait(peer);
	}
}

static void on_event(const struct link_event *event)
{
	struct peer *peer = event->owner;
	struct answer answer;

	memcpy(&answer, event->answer, sizeof(answer));
	if (event->type == LINK_ACCEPTED || event->type == LINK_REJECTED)
		search_note_traffic(peer->engine->station, peer_link(peer)->kind);
	if (event->type == LINK_ACCEPTED)
		on_acceptance(peer, &answer);
	else if (event->type == LINK_REJECTED)
		on_rejection(peer, &answer);
	else if (event->type == LINK_FAILED)
		on_failed_dial(peer, event->error);
	else if (event->type == LINK_LOST)
		give_up(peer, -event->error, fi_strerror(-event->error));
	else
		on_break(peer, event->error);
}

void dial_take_events(struct worker *worker)
{
	struct link_event event;

	for (unsigned int i = 0; i < worker->link_count; i++)
		while (worker->links[i]->type->next_event(worker->links[i], &event))
			on_event(&event);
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
		else if (peer->session.state == SESSION_WAITING)
			dial(peer);
		else
			on_no_answer(peer);
	}
	return next;
}
