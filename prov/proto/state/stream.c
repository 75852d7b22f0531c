/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Walks a request for the frames that carry it. */
#include "proto/state/stream.h"

#include "base/iov.h"

/* A bulk frame counts as so many towards a turn. */
#define BULK_FRAMES 16

/* The contiguous bytes from there on, if the link would rather take them from where they lie. */
static struct iovec bulk_piece(const struct request *request, size_t offset, size_t end)
{
	if (!peer_link(request->peer)->bulk)
		return (struct iovec){0};

	struct iovec piece = iov_piece(request->iov, request->iov_count, offset);

	piece.iov_len = min_size(piece.iov_len, end - offset);
	return piece.iov_len >= BULK_MIN ? piece : (struct iovec){0};
}

/* Only an eager message may complete before the peer has answered. */
static size_t send_bulk(struct peer *peer, const struct wire_answer *head, size_t header,
			struct iovec piece)
{
	size_t length = peer_link(peer)->bulk->send(peer->session.connection, head, header, piece,
						    head->head.type != WIRE_MORE);

	if (length)
		peer_note_step(peer);
	else
		peer_stall(peer);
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
			size_t sent = send_bulk(peer, &head, header, piece);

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
		peer_commit(peer, header + length, *offset < end);
	}
	return true;
}
