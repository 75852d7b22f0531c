/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Walks a request for the frames that carry it. */
#include "proto/state/stream.h"

#include "base/iov.h"

/* A bulk frame counts as so many towards a turn. */
#define BULK_FRAMES 16
/* A shorter message is copied for less than its ACK costs. */
#define LEND_MIN (16 * KIB)

static bool is_in_burst(const struct request *request)
{
	const struct peer *peer = request->peer;

	return request->flags & FI_MORE ||
	       peer_link(peer)->bulk->is_in_burst(peer->session.connection);
}

/* Only an eager message may complete before the peer has said that it has arrived. */
static enum bulk_mode bulk_mode(const struct request *request, uint8_t type)
{
	if (type == WIRE_MORE && !flags_are_answered_at_once(request->flags))
		return BULK_COPIED;
	return request->peer->engine->worker->batching || is_in_burst(request) ? BULK_HELD
									       : BULK_LENT;
}

/* The contiguous bytes from there on, if the link would rather take them from where they lie. */
static struct iovec bulk_piece(const struct request *request, size_t offset, size_t end)
{
	if (!peer_link(request->peer)->bulk)
		return (struct iovec){0};

	struct iovec piece = iov_slice(request->iov, request->iov_count, offset, end - offset);

	/* Frames share a system call, and a payload that is copied has its own. */
	if (piece.iov_len < BULK_MIN ||
	    (piece.iov_len < LEND_MIN && (offset || is_in_burst(request))))
		return (struct iovec){0};
	return piece;
}

bool stream_is_bulk(const struct request *request)
{
	return bulk_piece(request, 0, request->length).iov_len;
}

bool stream_would_lend(const struct request *request)
{
	const struct tally *tally = &request->peer->tx.tally;
	bool others_wait = tally->waiting[true] > 1;

	return request->length >= LEND_MIN && tally->unanswered < WIRE_UNANSWERED_MAX &&
	       (tally->unanswered || others_wait || is_in_burst(request));
}

size_t stream_bulk(struct peer *peer, const struct wire_answer *head, size_t header,
		   struct iovec piece, enum bulk_mode mode)
{
	struct worker *worker = peer->engine->worker;
	size_t length =
		peer_link(peer)->bulk->send(peer->session.connection, head, header, piece, mode);

	if (!length) {
		peer_stall(peer);
		return 0;
	}
	peer_note_step(peer);
	if (mode == BULK_HELD && !worker->batching)
		wake_note_hold(worker);
	return length;
}

bool stream_frames(struct request *request, struct wire_answer head, size_t header, size_t *offset,
		   size_t end)
{
	struct peer *peer = request->peer;

	for (int frames = 0; *offset < end; frames++) {
		if (frames >= FRAMES_PER_TURN) {
			peer_wake(peer);
			return false;
		}

		struct iovec piece = bulk_piece(request, *offset, end);

		if (piece.iov_len) {
			size_t sent = stream_bulk(peer, &head, header, piece,
						  bulk_mode(request, head.head.type));

			if (!sent)
				return false;
			*offset += sent;
			frames += BULK_FRAMES - 1;
			continue;
		}

		size_t length = min_size(end - *offset, CHUNK_SIZE);
		uint8_t *frame = peer_reserve(peer, header + length);

		if (!frame)
			return false;
		memcpy(frame, &head, header);
		iov_gather(frame + header, request->iov, request->iov_count, *offset, length);
		*offset += length;
		if (*offset < end)
			stream_commit_part(peer, header + length);
		else
			peer_commit(peer, header + length, false);
	}
	return true;
}
