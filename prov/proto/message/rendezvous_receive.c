/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * Fetches an announced message window by window: with RDMA reads, or with a copy that the
 * sender may take half of. Where there is no window, the sender streams the rest in frames.
 */
#include "proto/message/rendezvous_receive.h"

#include "base/log.h"
#include "base/memcheck.h"
#include "proto/lane/stripe.h"
#include "proto/message/receive.h"
#include "proto/state/reply.h"

/*
 * Of those with no RDMA read under way. Later ones wait, so that the sender's pinned memory passes
 * from one to the next.
 */
#define FETCHES_AT_ONCE 4
/* Frames pin nothing, and more of these keep the link full while the next are asked for. */
#define STREAMS_AT_ONCE 16
/* The lock is held for one copy. */
#define COPY_MAX (4 * MIB)
#define SHARED_COPY_MIN (32 * KIB)
#define PAGE (4 * KIB)

void rendezvous_open(struct peer *peer, struct receive *receive, const struct envelope *envelope,
		     const struct wire_window *window)
{
	struct rendezvous *rendezvous = pool_get(&peer->engine->inbox->rendezvous);

	*rendezvous = (struct rendezvous){.token = TOKEN_RENDEZVOUS,
					  .peer = peer,
					  .receive = receive,
					  .envelope = *envelope,
					  .length = min_size(envelope->length, receive->capacity),
					  .window = *window};
	list_append(&peer->rx.rendezvous, &rendezvous->node);
	peer_expect(peer);
	peer_wake(peer);
}

static void finish(struct rendezvous *rendezvous, int error)
{
	struct peer *peer = rendezvous->peer;

	memcheck_written_vector(rendezvous->receive->iov, rendezvous->receive->iov_count,
				rendezvous->done);
	receive_finish(peer, rendezvous->receive, &rendezvous->envelope, error);
	list_remove(&rendezvous->node);
	pool_put(&peer->engine->inbox->rendezvous, rendezvous);
}

/* The next contiguous bytes that the window holds and the receive wants. */
static struct iovec next_piece(const struct rendezvous *rendezvous, uint64_t *remote)
{
	const struct receive *receive = rendezvous->receive;
	size_t used = rendezvous->started - rendezvous->window_start;
	size_t held = rendezvous->window.length - min_size(used, rendezvous->window.length);

	*remote = rendezvous->window.address + used;
	return iov_slice(receive->iov, receive->iov_count, rendezvous->started,
			 min_size(held, rendezvous->length - rendezvous->started));
}

static void trace_fetch(const struct rendezvous *rendezvous, size_t length)
{
	trace_event(RENDEZVOUS_PULL, rendezvous->peer->subject, receive_id(rendezvous->receive),
		    rendezvous->started, length, 0);
}

/* The session may have moved to another rail since the window was opened. */
static uint32_t window_rkey(const struct rendezvous *rendezvous)
{
	return rendezvous->window.rkeys.by_rail[rendezvous->peer->session.rail];
}

static void read_by_rdma(struct rendezvous *rendezvous)
{
	struct peer *peer = rendezvous->peer;
	struct transfer transfer = {.described = rendezvous->receive->flags & FLAG_DESCRIBED,
				    .rkey = window_rkey(rendezvous),
				    .token = rendezvous};

	if (!rendezvous->transfers)
		rendezvous->striped = stripes_suit(peer, rendezvous->length - rendezvous->started);
	for (struct iovec piece; (piece = next_piece(rendezvous, &transfer.remote)).iov_len;) {
		transfer.local = piece.iov_base;
		transfer.length = piece.iov_len;

		size_t length = rendezvous->striped
					? stripes_start(peer, &transfer, &rendezvous->window.rkeys)
					: peer_start_transfer(peer, &transfer);

		if (!length)
			return;
		trace_fetch(rendezvous, length);
		rendezvous->started += length;
		rendezvous->transfers++;
	}
}

/* Lets the sender copy the bytes behind "own". Returns the ticket, or 0. */
static uint32_t ask_for_help(struct rendezvous *rendezvous, struct iovec piece, size_t own)
{
	struct peer *peer = rendezvous->peer;
	uint8_t *frame = link_reserve(peer->session.connection, sizeof(struct wire_help));

	if (!frame)
		return 0;

	struct wire_help help = {{{{WIRE_HELP, 0, 0}, rendezvous->envelope.id},
				  rendezvous->started + own,
				  piece.iov_len - own},
				 (uintptr_t)piece.iov_base + own,
				 peer_link(peer)->copy->issue_ticket(peer->session.connection)};

	memcpy(frame, &help, sizeof(help));
	peer_commit(peer, sizeof(help), false);
	return help.ticket;
}

static void read_by_copy(struct rendezvous *rendezvous, struct iovec piece, uint64_t remote)
{
	struct connection *connection = rendezvous->peer->session.connection;
	const struct link_copy *copy = connection->type->copy;
	size_t length = piece.iov_len = min_size(piece.iov_len, COPY_MAX);
	size_t own = align_down(length / 2, PAGE);
	uint32_t ticket = length >= SHARED_COPY_MIN ? ask_for_help(rendezvous, piece, own) : 0;

	if (!ticket)
		own = length;
	trace_fetch(rendezvous, length);

	int error = copy->read(connection, piece.iov_base, remote, own);

	if (ticket && !copy->claim(connection, ticket, true))
		rendezvous->state = RENDEZVOUS_HELPED;
	else if (ticket && !error)
		error = copy->read(connection, (char *)piece.iov_base + own, remote + own,
				   length - own);
	if (error == -EFAULT) {
		log_warn("a buffer of a message from %s is not all mapped",
			 peer_name(rendezvous->peer).text);
		rendezvous->error = FI_EFAULT;
	}
	if (!error) {
		rendezvous->started += length;
		rendezvous->done += rendezvous->state == RENDEZVOUS_HELPED ? own : length;
	}
	peer_note_step(rendezvous->peer);
	peer_wake(rendezvous->peer);
}

static void ask(struct rendezvous *rendezvous)
{
	struct wire_cts frame = {
		{{WIRE_CTS, rendezvous->by_frames ? WIRE_STREAM : 0, 0}, rendezvous->envelope.id},
		rendezvous->done,
		rendezvous->length - rendezvous->done};

	rendezvous->state = RENDEZVOUS_ASKED;
	rendezvous->window.length = 0;
	reply_send(rendezvous->peer, &frame, sizeof(frame));
}

/* Returns whether the rendezvous has ended. */
static bool advance(struct rendezvous *rendezvous)
{
	struct peer *peer = rendezvous->peer;
	uint64_t remote;

	if (rendezvous->state != RENDEZVOUS_FETCHING)
		return false;
	if (rendezvous->done == rendezvous->length || rendezvous->error) {
		reply_acknowledge_match(peer, rendezvous->envelope.id, rendezvous->error);
		finish(rendezvous, rendezvous->error);
		peer_note_step(peer);
		return true;
	}
	if (peer_reach(peer) == REACH_NONE)
		rendezvous->by_frames = true;

	struct iovec piece = next_piece(rendezvous, &remote);

	if (!piece.iov_len || rendezvous->by_frames ||
	    (peer_reach(peer) == REACH_RDMA && !window_rkey(rendezvous))) {
		if (!rendezvous->transfers)
			ask(rendezvous);
	} else if (peer_reach(peer) == REACH_RDMA) {
		read_by_rdma(rendezvous);
	} else {
		read_by_copy(rendezvous, piece, remote);
	}
	return false;
}

void rendezvous_move(struct peer *peer)
{
	int room = peer_reach(peer) == REACH_NONE ? STREAMS_AT_ONCE : FETCHES_AT_ONCE;

	list_for_each_safe (&peer->rx.rendezvous, struct rendezvous, rendezvous, node) {
		/* A sender that is asked for help now might write after the session has ended. */
		if (!peer_is_connected(peer) || peer->engine->closing ||
		    peer->engine->shutting_down || peer->session.parting)
			break;
		if (!advance(rendezvous) && !rendezvous->transfers && !--room)
			break;
	}
}

void rendezvous_fail_all(struct peer *peer, int error)
{
	list_for_each_safe (&peer->rx.rendezvous, struct rendezvous, rendezvous, node)
		finish(rendezvous,
		       rendezvous->done == rendezvous->length && !rendezvous->error ? 0 : error);
}

bool rendezvous_is_helped(const struct peer *peer)
{
	list_for_each (&peer->rx.rendezvous, struct rendezvous, rendezvous, node)
		if (rendezvous->state == RENDEZVOUS_HELPED)
			return true;
	return false;
}

static void resume(struct rendezvous *rendezvous)
{
	rendezvous->state = RENDEZVOUS_FETCHING;
	rendezvous->started = rendezvous->done;
	peer_wake(rendezvous->peer);
}

void rendezvous_take_result(struct rendezvous *rendezvous, const struct transfer_result *result)
{
	rendezvous->done += result->length;
	rendezvous->by_frames |= result->status == TRANSFER_REFUSED;
	if (result->status != TRANSFER_DONE)
		rendezvous->state = RENDEZVOUS_DRAINING;
	if (!--rendezvous->transfers && rendezvous->state == RENDEZVOUS_DRAINING)
		resume(rendezvous);
	peer_wake(rendezvous->peer);
}

/* Only the first few can be waiting for the sender. */
static struct rendezvous *find(struct peer *peer, uint32_t id, enum rendezvous_state state)
{
	list_for_each (&peer->rx.rendezvous, struct rendezvous, rendezvous, node)
		if (rendezvous->envelope.id == id)
			return rendezvous->state == state ? rendezvous : NULL;
	return NULL;
}

int rendezvous_on_window(struct peer *peer, const struct wire_next *frame, struct payload payload)
{
	struct rendezvous *rendezvous = find(peer, frame->answer.id, RENDEZVOUS_ASKED);

	if (!rendezvous || rendezvous->by_frames || !frame->window.length)
		return -EPROTO;
	rendezvous->window = frame->window;
	rendezvous->window_start = rendezvous->done;
	/* To ask again could go on for as long as the two sides are on different rails. */
	rendezvous->by_frames = peer_is_connected(peer) && peer_reach(peer) == REACH_RDMA &&
				!window_rkey(rendezvous);
	resume(rendezvous);
	return 0;
}

struct iovec rendezvous_place(struct peer *peer, uint32_t id)
{
	const struct rendezvous *rendezvous = find(peer, id, RENDEZVOUS_ASKED);

	if (!rendezvous)
		return (struct iovec){0};
	return iov_slice(rendezvous->receive->iov, rendezvous->receive->iov_count, rendezvous->done,
			 rendezvous->length - rendezvous->done);
}

int rendezvous_on_data(struct peer *peer, const struct wire_answer *frame, struct payload payload)
{
	struct rendezvous *rendezvous = find(peer, frame->id, RENDEZVOUS_ASKED);

	if (!rendezvous || payload.length > rendezvous->length - rendezvous->done)
		return -EPROTO;
	iov_scatter(rendezvous->receive->iov, rendezvous->receive->iov_count, rendezvous->done,
		    payload.bytes, payload.length);
	rendezvous->done += payload.length;
	if (rendezvous->done == rendezvous->length)
		resume(rendezvous);
	return 0;
}

int rendezvous_on_helped(struct peer *peer, const struct wire_answer *frame, struct payload payload)
{
	struct rendezvous *rendezvous = find(peer, frame->id, RENDEZVOUS_HELPED);

	if (!rendezvous)
		return -EPROTO;
	/* What the sender could not write, this side reads, and so learns the cause. */
	if (!frame->head.number)
		rendezvous->done = rendezvous->started;
	resume(rendezvous);
	return 0;
}
