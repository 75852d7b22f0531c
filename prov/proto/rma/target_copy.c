/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * Copies a large write or read straight between a region and the initiator's buffers, a piece for
 * each poll. An initiator that is polling takes a share of each piece.
 */
#include "base/clock.h"
#include "base/memcheck.h"
#include "proto/rma/target.h"
#include "proto/rma/target_access.h"

/* The lock is held for one piece. */
#define PIECE_MAX (4 * MIB)
#define SHARED_PIECE_MIN (32 * KIB)
#define PAGE (4 * KIB)
/* A piece is divided in steps of one in so many. */
#define PARTS 16
/* An answer that is read within this time was there already. */
#define NO_WAIT MICROSECOND

int target_on_copy(struct peer *peer, const struct wire_copy *frame, struct payload payload)
{
	struct inbound_copy copy = {.access = frame->access, .write = frame->write, .peer = peer};

	for (size_t i = 0; i < IOV_LIMIT; i++)
		copy.buffers[i] = (struct iovec){(void *)(uintptr_t)frame->buffers[i].address,
						 frame->buffers[i].length};
	if (!peer_link(peer)->copy || peer->rma.copy || peer->rma.write.left ||
	    !parse(&frame->access, &payload, &copy.segments, &copy.length) ||
	    copy.length != iov_length(copy.buffers, IOV_LIMIT))
		return -EPROTO;
	if (!(peer->rma.copy = malloc(sizeof(copy))))
		return -ENOMEM;
	copy.error = target_admit(peer, &copy.access, &copy.segments,
				  copy.write ? FI_REMOTE_WRITE : FI_REMOTE_READ);
	*peer->rma.copy = copy;
	list_init(&peer->rma.copy->node);
	peer_wake(peer);
	return 0;
}

static void advance(struct inbound_copy *copy, struct iovec piece)
{
	if (copy->write)
		memcheck_written(piece.iov_base, piece.iov_len);
	pass(&copy->segments, piece.iov_len);
	copy->done += piece.iov_len;
}

/* Returns whether it has copied the next bytes. The kernel finds any hole in the region. */
static bool copy_here(struct inbound_copy *copy, struct iovec piece)
{
	struct connection *connection = copy->peer->session.connection;
	struct iovec buffer = iov_piece(copy->buffers, IOV_LIMIT, copy->done);
	int error =
		connection->type->copy->pass(connection, GATE_BUFFERS, !copy->write, piece.iov_base,
					     (uintptr_t)buffer.iov_base, piece.iov_len);

	if (error == -EFAULT)
		copy->error = FI_EFAULT;
	if (!error)
		advance(copy, piece);
	return !error;
}

/* Returns the ticket, or 0. */
static uint32_t invite(struct inbound_copy *copy, uint64_t offset, struct iovec share)
{
	struct peer *peer = copy->peer;
	struct connection *connection = peer->session.connection;
	uint8_t *frame = link_reserve(connection, sizeof(struct wire_share));

	if (!frame)
		return 0;

	struct wire_share invitation = {{{WIRE_SHARE, 0, 0}, copy->access.id},
					offset,
					share.iov_len,
					(uintptr_t)share.iov_base,
					connection->type->copy->issue_ticket(connection)};

	memcpy(frame, &invitation, sizeof(invitation));
	peer_commit(peer, sizeof(invitation), false);
	return invitation.ticket;
}

static void copy_piece(struct inbound_copy *copy, struct exposure *exposure, struct iovec piece)
{
	struct connection *connection = copy->peer->session.connection;
	size_t parts = PARTS / 2 - copy->peer->rma.extra_share[copy->write];
	struct iovec own = {piece.iov_base, align_up(piece.iov_len / PARTS * parts, PAGE)};
	struct iovec share = {(char *)own.iov_base + own.iov_len, piece.iov_len - own.iov_len};
	uint32_t ticket = piece.iov_len >= SHARED_PIECE_MIN && !copy->alone
				  ? invite(copy, copy->done + own.iov_len, share)
				  : 0;
	bool copied = copy_here(copy, ticket ? own : piece);

	if (!ticket)
		return;
	if (!connection->type->copy->claim(connection, ticket, true)) {
		copy->idle_since = clock_now();
		copy->share = share;
		list_append(&exposure->shares, &copy->node);
	} else if (copied) {
		copy_here(copy, share);
	}
}

static void copy_next_piece(struct inbound_copy *copy)
{
	struct segments *segments = &copy->segments;
	struct exposure *exposure = NULL;
	size_t offset;

	copy->error = find_next(copy->peer->engine, segments, copy->write, &exposure);
	if (copy->error)
		return;

	const struct wire_segment *segment = &segments->items[segments->next];
	const struct iovec *whole = region_piece(&exposure->view.region, segment->address, &offset);
	struct iovec buffer = iov_slice(copy->buffers, IOV_LIMIT, copy->done, PIECE_MAX);

	copy_piece(copy, exposure,
		   iov_slice(whole, 1, offset, min_size(segment->length, buffer.iov_len)));
}

static void finish(const struct inbound_copy *copy)
{
	struct wire_copied copied = {reply_ack(copy->access.id, copy->error), copy->done};
	struct peer *peer = copy->peer;

	if (!copy->error)
		count_regions(peer->engine, &copy->segments, copy->write);
	if (!copy->error && copy->write)
		announce(peer, FI_RMA | FI_REMOTE_WRITE, copy->access.head.flags, copy->access.data,
			 copy->length);
	else if (!copy->error)
		announce(peer, FI_RMA | FI_REMOTE_READ, 0, 0, 0);
	copied.answer.head.type = WIRE_COPIED;
	copied.answer.head.flags = WIRE_LAST;
	reply_send(peer, &copied, sizeof(copied));
}

static void go_on_in_frames(const struct inbound_copy *copy)
{
	struct wire_copied copied = {{{WIRE_COPIED, 0, 0}, copy->access.id}, copy->done};
	struct peer *peer = copy->peer;

	reply_send(peer, &copied, sizeof(copied));
	if (copy->write) {
		peer->rma.write = (struct inbound_write){.left = copy->length - copy->done,
							 .length = copy->length,
							 .access = copy->access,
							 .segments = copy->segments};
		return;
	}

	struct reply *reply = reply_open(peer, REPLY_READ, copy->access.id);

	if (reply)
		reply->read = copy->segments;
}

static bool has_ended(const struct inbound_copy *copy)
{
	return copy->error || copy->done == copy->length;
}

void target_move_copy(struct peer *peer)
{
	struct inbound_copy *copy = peer->rma.copy;

	if (copy->share.iov_len || !peer_is_connected(peer))
		return;
	peer_note_step(peer);
	if (!has_ended(copy) && peer_reach(peer) == REACH_COPY)
		copy_next_piece(copy);
	if (copy->share.iov_len)
		return;
	if (has_ended(copy)) {
		finish(copy);
	} else if (peer_reach(peer) != REACH_COPY) {
		go_on_in_frames(copy);
	} else {
		peer_wake(peer);
		return;
	}
	drop_copy(peer);
}

/*
 * The initiator's buffer is often in its cache, and it then copies up to three times as fast. So
 * its share grows until both sides end together.
 */
static void balance(const struct inbound_copy *copy)
{
	uint8_t *extra = &copy->peer->rma.extra_share[copy->write];

	if (clock_now() - copy->idle_since < NO_WAIT)
		*extra += *extra < PARTS / 2 - 1;
	else
		*extra -= *extra > 0;
}

int target_on_shared(struct peer *peer, const struct wire_answer *frame, struct payload payload)
{
	struct inbound_copy *copy = peer->rma.copy;

	if (!copy || !copy->share.iov_len || frame->id != copy->access.id)
		return -EPROTO;
	if (list_empty(&copy->node))
		peer_link(peer)->copy->reopen_regions(peer->session.connection);
	list_detach(&copy->node);
	/* What the initiator could not copy, this side does, and so learns the cause. */
	copy->alone = frame->head.number;
	/* The share lies behind this side's part, and counts only if that was copied. */
	if (!copy->alone && !copy->error && peer_reach(peer) == REACH_COPY)
		advance(copy, copy->share);
	balance(copy);
	copy->share.iov_len = 0;
	peer_wake(peer);
	return 0;
}
