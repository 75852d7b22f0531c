/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Puts an access's frames on the link, copies a share of a large one, and takes its results. */
#include "proto/rma/initiator.h"

#include "base/memcheck.h"
#include "proto/rma/round.h"
#include "proto/state/reply.h"
#include "proto/state/report.h"
#include "proto/state/stream.h"

/* What the first frame says, besides its segments and payload. */
struct access_intent {
	uint64_t flags;
	uint32_t id;
	uint64_t data;
	uint64_t done;
	uint16_t datatype;
	uint16_t operation;
};

ALWAYS_INLINE size_t header_size(uint64_t flags)
{
	if (flags & FI_ATOMIC)
		return sizeof(struct wire_atomic);
	return flags & FI_WRITE ? sizeof(struct wire_write) : sizeof(struct wire_access);
}

/* Returns where the segments go. */
ALWAYS_INLINE uint8_t *fill_header(uint8_t *frame, struct access_intent intent, size_t segments)
{
	struct wire_access access = {
		{WIRE_READ, wire_flags_of(intent.flags), segments}, intent.id, intent.data};

	if (intent.flags & FI_ATOMIC) {
		access.head.type = WIRE_ATOMIC;
		access.head.flags |= intent.flags & FI_READ ? WIRE_FETCH : 0;
		*(struct wire_atomic *)frame =
			(struct wire_atomic){access, intent.datatype, intent.operation};
	} else if (intent.flags & FI_WRITE) {
		access.head.type = WIRE_WRITE;
		*(struct wire_write *)frame = (struct wire_write){access, intent.done};
	} else {
		*(struct wire_access *)frame = access;
	}
	return frame + header_size(intent.flags);
}

/* Those that RDMA has finished stay, empty, since their regions' counters have yet to move. */
static size_t list_segments(const struct request *request, struct wire_segment *segments)
{
	size_t moved = request->moved;

	for (size_t i = 0; i < request->remote_count; i++) {
		const struct fi_rma_iov *remote = &request->remote[i];
		size_t done = min_size(moved, remote->len);

		segments[i] =
			(struct wire_segment){remote->addr + done, remote->len - done, remote->key};
		moved -= done;
	}
	return request->remote_count;
}

static bool send_first_frame(struct request *request)
{
	struct peer *peer = request->peer;
	struct wire_segment segments[IOV_LIMIT];
	size_t count = list_segments(request, segments);
	size_t payload = 0;
	size_t sent = request->length;

	if (request->flags & FI_ATOMIC) {
		payload = iov_length(request->iov, request->iov_count);
	} else if (request->flags & FI_WRITE) {
		payload = min_size(request->length - request->moved, CHUNK_SIZE);
		sent = request->moved + payload;
	}

	const uint32_t *region = &request->rma.attachment.region;
	size_t extra = request->returns && request_is_attached(request, request->moved)
			       ? sizeof(*region)
			       : 0;
	size_t length = header_size(request->flags) + count * sizeof(*segments) + extra + payload;
	uint8_t *frame = peer_reserve(peer, length);

	if (!frame)
		return false;

	uint8_t *rest = fill_header(frame,
				    (struct access_intent){request->flags, request->id,
							   request->data, request->moved,
							   request->datatype, request->operation},
				    count);

	rest = mempcpy(rest, segments, count * sizeof(*segments));
	if (extra) {
		frame[offsetof(struct wire_head, flags)] |= WIRE_CONTINUED;
		rest = mempcpy(rest, region, extra);
	}
	iov_gather(rest, request->iov, request->iov_count, request->moved, payload);
	peer_commit(peer, length, request->flags & FI_MORE);
	request->sent = sent;
	request_enter(request, REQUEST_SENDING);
	return true;
}

bool initiator_send_at_once(struct peer *peer, const struct post *post)
{
	struct engine *engine = peer->engine;
	uint64_t flags = post->flags;
	size_t length = post->length;

	if (!peer->tx.direct || flags & FI_FENCE || length > CHUNK_SIZE || post->remote_count != 1)
		return false;
	/* The adapter may be able to do the work. A trace wants the post first. */
	if ((peer_reach(peer) == REACH_RDMA && flags & FI_RMA) || tracing() ||
	    (post->iov_count | post->compare_count) > 1 || !request_is_at_hand(engine))
		return false;

	size_t operands = post->iov_count && !flags_are_rma_read(flags) ? length : 0;
	size_t compares = post->compare_count ? length : 0;
	size_t total = header_size(flags) + sizeof(struct wire_segment) + operands + compares;
	uint8_t *frame = link_reserve(peer->session.connection, total);

	if (unlikely(!frame))
		return false;
	frame = fill_header(frame,
			    (struct access_intent){flags, request_next_id(engine), post->data, 0,
						   post->datatype, post->operation},
			    1);
	*(struct wire_segment *)frame =
		(struct wire_segment){post->remote->addr, length, post->remote->key};
	frame += sizeof(struct wire_segment);
	if (operands)
		copy_bytes(frame, post->iov->iov_base, operands);
	if (compares)
		copy_bytes(frame + operands, post->compare->iov_base, compares);
	peer_commit(peer, total, flags & FI_MORE);
	/* The books are kept while the frame travels. */
	request_open_sent(peer, post);
	peer_expect(peer);
	return true;
}

static bool suits_a_copy(const struct request *request)
{
	const struct peer *peer = request->peer;

	return peer_reach(peer) == REACH_COPY && !peer->rma.copies_refused &&
	       request->length > peer_link(peer)->traits.framed_max &&
	       (request->flags & (FI_RMA | FI_INJECT)) == FI_RMA && !request->moved;
}

/* One COPY is out at a time. It would overtake the results of earlier reads. */
static bool send_copy(struct request *request)
{
	struct peer *peer = request->peer;
	struct wire_segment segments[IOV_LIMIT];
	size_t count = list_segments(request, segments);
	size_t length = sizeof(struct wire_copy) + count * sizeof(*segments);
	struct wire_copy copy = {
		{{WIRE_COPY, wire_flags_of(request->flags), count}, request->id, request->data},
		.write = !flags_are_rma_read(request->flags)};

	if (peer->rma.offered || (peer->engine->ordered && peer->tx.tally.reads))
		return false;
	if (!peer_link(peer)->copy->open_loan(peer->session.connection))
		return send_first_frame(request);

	uint8_t *frame = peer_reserve(peer, length);

	if (!frame) {
		peer_link(peer)->copy->close_loan(peer->session.connection);
		return false;
	}
	for (size_t i = 0; i < request->iov_count; i++) {
		copy.buffers[i].address = (uintptr_t)request->iov[i].iov_base;
		copy.buffers[i].length = request->iov[i].iov_len;
	}
	memcpy(mempcpy(frame, &copy, sizeof(copy)), segments, count * sizeof(*segments));
	peer_commit(peer, length, false);
	peer->rma.offered = request->serial;
	request->sent = copy.write ? 0 : request->length;
	request_enter(request, REQUEST_SENDING);
	return true;
}

/* The target handles later frames while it copies. So a write, or any order, keeps them back. */
static bool holds_the_queue(const struct request *request)
{
	const struct peer *peer = request->peer;

	return peer->rma.offered == request->serial &&
	       (peer->engine->ordered || !flags_are_rma_read(request->flags));
}

bool initiator_send(struct request *request)
{
	if (request->state == REQUEST_QUEUED &&
	    !(suits_a_copy(request) ? send_copy(request) : send_first_frame(request)))
		return false;
	if (holds_the_queue(request))
		return false;
	if (!stream_frames(request, (struct wire_answer){.head.type = WIRE_WRITE_MORE},
			   sizeof(struct wire_head), &request->sent, request->length))
		return false;
	request_enter(request, REQUEST_SENT);
	return true;
}

struct iovec initiator_place(struct peer *peer, uint32_t id)
{
	const struct request *request = request_find(peer, id);

	if (!request || !flags_are_rma_read(request->flags))
		return (struct iovec){0};
	return iov_slice(request->iov, request->iov_count, request->moved,
			 request->length - request->moved);
}

int initiator_on_result(struct peer *peer, const struct wire_answer *frame, struct payload payload)
{
	struct request *request = request_find(peer, frame->id);

	if (!request || !(request->flags & FI_READ) ||
	    payload.length > request->length - request->moved)
		return -EPROTO;

	bool atomic = request->flags & FI_ATOMIC;
	const struct iovec *iov = atomic ? request->result : request->iov;
	size_t count = atomic ? request->result_count : request->iov_count;

	if (likely(count == 1 &&
		   (char *)iov->iov_base + request->moved != (const char *)payload.bytes))
		copy_bytes((char *)iov->iov_base + request->moved, payload.bytes, payload.length);
	else
		iov_scatter(iov, count, request->moved, payload.bytes, payload.length);
	request->moved += payload.length;
	if (!(frame->head.flags & WIRE_LAST))
		return 0;
	if (request->moved != request->length)
		return -EPROTO;
	request_finish(request, 0);
	return 0;
}

static struct request *find_offered(struct peer *peer, uint32_t id)
{
	struct request *request = request_by_id(peer, id);

	return request && request->serial == peer->rma.offered ? request : NULL;
}

int initiator_on_share(struct peer *peer, const struct wire_share *frame, struct payload payload)
{
	struct request *request = find_offered(peer, frame->answer.id);

	if (!request)
		return -EPROTO;

	struct connection *connection = peer->session.connection;
	const struct link_copy *copy = peer_link(peer)->copy;
	struct iovec piece = iov_piece(request->iov, request->iov_count, frame->offset);
	struct wire_answer shared = {{WIRE_SHARED, 0, 0}, request->id};

	if (piece.iov_len < frame->length)
		return -EPROTO;
	if (peer_reach(peer) != REACH_COPY || !copy->claim(connection, frame->ticket, false))
		return 0;
	shared.head.number =
		-copy->pass(connection, GATE_REGIONS, !flags_are_rma_read(request->flags),
			    piece.iov_base, frame->address, frame->length);
	reply_send(peer, &shared, sizeof(shared));
	return 0;
}

int initiator_on_copied(struct peer *peer, const struct wire_copied *frame, struct payload payload)
{
	struct request *request = find_offered(peer, frame->answer.id);

	if (!request || frame->done > request->length)
		return -EPROTO;
	peer->rma.offered = 0;
	peer_link(peer)->copy->close_loan(peer->session.connection);
	if (flags_are_rma_read(request->flags)) {
		memcheck_written_vector(request->iov, request->iov_count, frame->done);
		request->moved = frame->done;
	} else {
		request->sent = frame->done;
	}

	bool last = frame->answer.head.flags & WIRE_LAST;

	/* The results of the rest of a read may be the very next frames. */
	if (request->state == REQUEST_SENDING && (last || flags_are_rma_read(request->flags)))
		request_enter(request, REQUEST_SENT);
	if (last)
		return request_on_ack(peer, &frame->answer, payload);
	peer->rma.copies_refused = true;
	peer_wake(peer);
	return 0;
}
