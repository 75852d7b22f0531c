/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Puts an access's frames on the link, and takes its results. */
#include "proto/access.h"

#include "proto/dispatch.h"
#include "proto/output.h"
#include "proto/report.h"

union access_header {
	struct wire_access access;
	struct wire_write write;
	struct wire_atomic atomic;
};

static bool send_first_frame(struct request *request)
{
	struct peer *peer = request->peer;
	struct wire_segment segments[IOV_LIMIT];
	size_t count = request_segments(request, request->moved, segments);
	union access_header header = {.access = {{WIRE_READ, wire_flags_of(request->flags), count},
						 request->id,
						 request->data}};
	size_t size = sizeof(header.access);
	size_t payload = 0;
	size_t sent = request->length;

	if (request->flags & FI_ATOMIC) {
		header.access.head.type = WIRE_ATOMIC;
		header.access.head.flags |= request->flags & FI_READ ? WIRE_FETCH : 0;
		header.atomic.datatype = request->datatype;
		header.atomic.operation = request->operation;
		size = sizeof(header.atomic);
		payload = request->operation == FI_ATOMIC_READ
				  ? 0
				  : iov_length(request->iov, request->iov_count);
	} else if (request->flags & FI_WRITE) {
		header.access.head.type = WIRE_WRITE;
		header.write.done = request->moved;
		size = sizeof(header.write);
		payload = min_size(request->length - request->moved, CHUNK_SIZE);
		sent = request->moved + payload;
	}

	size_t length = size + count * sizeof(*segments) + payload;
	uint8_t *frame = peer_reserve(peer, length);

	if (!frame)
		return false;
	memcpy(frame, &header, size);
	for (size_t i = 0; i < count; i++)
		memcpy(frame + size + i * sizeof(*segments), &segments[i], sizeof(*segments));
	iov_gather(frame + length - payload, request->iov, request->iov_count, request->moved,
		   payload);
	peer_commit(peer, length, request->flags & FI_MORE);
	request->sent = sent;
	request->answered = true;
	request_set_way(request, WAY_FRAMES);
	return true;
}

bool access_advance(struct request *request)
{
	if (request->way == WAY_NONE && !send_first_frame(request))
		return false;
	return request->sent == request->length ||
	       output_stream(request, (struct wire_answer){.head.type = WIRE_MORE},
			     sizeof(struct wire_head), &request->sent, request->length);
}

int access_handle_result(struct peer *peer, const struct wire_answer *frame, struct payload payload)
{
	struct request *request = request_find(peer, frame->id);

	if (!request || !(request->flags & FI_READ) ||
	    payload.length > request->length - request->moved)
		return -EPROTO;
	if (request->flags & FI_ATOMIC)
		iov_scatter(request->result, request->result_count, request->moved, payload.bytes,
			    payload.length);
	else
		iov_scatter(request->iov, request->iov_count, request->moved, payload.bytes,
			    payload.length);
	request->moved += payload.length;
	if (!(frame->head.flags & WIRE_LAST))
		return 0;
	if (request->moved != request->length)
		return -EPROTO;
	request_finish(request, 0);
	return 0;
}
