/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Walks a request for the frames that carry it. */
#include "proto/state/stream.h"

#include "base/iov.h"

bool stream_frames(struct request *request, struct wire_answer head, size_t header, size_t *offset,
		   size_t end)
{
	struct peer *peer = request->peer;

	for (int frames = 0; *offset < end; frames++) {
		if (frames == FRAMES_PER_TURN) {
			peer_wake(peer);
			return false;
		}

		size_t length = min_size(end - *offset, CHUNK_SIZE);
		uint8_t *frame = peer_reserve(peer, header + length);

		if (!frame)
			return false;
		memcpy(frame, &head, header);
		iov_gather(frame + header, request->iov, request->iov_count, *offset, length);
		peer_commit(peer, header + length, false);
		*offset += length;
	}
	return true;
}

size_t stream_segments(const struct request *request, size_t offset,
		       struct wire_segment segments[IOV_LIMIT])
{
	size_t count = 0;

	for (size_t i = 0; i < request->remote_count; i++) {
		const struct fi_rma_iov *remote = &request->remote[i];

		if (offset && offset >= remote->len) {
			offset -= remote->len;
			continue;
		}
		segments[count++] = (struct wire_segment){remote->addr + offset,
							  remote->len - offset, remote->key};
		offset = 0;
	}
	return count;
}
