/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * All of an access's segments are checked before any byte moves. Each later frame looks its key up
 * again, since the region may have been closed in between.
 */
#include "proto/rma/target.h"

#include "core/arithmetic.h"
#include "proto/rma/key.h"
#include "proto/rma/target_access.h"
#include "proto/state/stream.h"

/* A shorter read shares its system call with its last frame. */
#define BULK_READ_MIN (48 * KIB)
/* So much of a region is probed at once, for a link that moves it straight from or to there. */
#define BULK_PIECE_MAX (512 * KIB)

/* A small access that the target must hear of anyway stays in frames, and so earns no window. */
static bool would_use_rdma(const struct peer *peer, const struct exposure *exposure,
			   const struct wire_access *access, uint64_t length, uint64_t rights)
{
	uint32_t notice = notice_term(rights & FI_REMOTE_WRITE ? TERM_WRITE : TERM_READ);

	return is_worth_a_notice(peer, length) ||
	       (length && !(access->head.flags & WIRE_HAS_DATA) &&
		!(exposure_notices(exposure) & notice));
}

int target_admit(struct peer *peer, const struct wire_access *access, struct segments *segments,
		 uint64_t rights)
{
	bool continued = access->head.flags & WIRE_CONTINUED;

	for (size_t i = 0; i < segments->count; i++) {
		const struct wire_segment *segment = &segments->items[i];
		struct exposure *exposure = NULL;
		int error = find(peer->engine, segment, rights, &exposure);

		if (error)
			return error;
		segments->regions[i] = exposure->view.region.serial;
		if (continued && segment->length &&
		    (uint32_t)segments->regions[i] != segments->continued)
			return FI_ENOKEY;
		continued &= !segment->length;
		if (peer_reach(peer) == REACH_RDMA &&
		    would_use_rdma(peer, exposure, access, segment->length, rights))
			exposure_grant_unasked(exposure, peer, segment->address, segment->length);
	}
	return 0;
}

/* The next contiguous bytes, of at most that length. Some are left. */
ALWAYS_INLINE int reach(struct engine *engine, struct segments *segments, size_t length, bool write,
			struct iovec *piece)
{
	struct exposure *exposure = NULL;
	int error = find_next(engine, segments, write, &exposure);
	const struct wire_segment *segment = &segments->items[segments->next];

	return error ? error
		     : -region_view_reach(&exposure->view, segment->address,
					  min_size(length, segment->length), write, piece);
}

/*
 * The memory of the usual access: one segment, in one piece of a region that has no counter. NULL
 * leaves the access to the general path, which names any fault.
 */
ALWAYS_INLINE void *reach_whole(struct engine *engine, const struct segments *segments,
				uint64_t rights)
{
	const struct wire_segment *segment = segments->items;
	bool write = rights & FI_REMOTE_WRITE;
	struct exposure *exposure = NULL;
	struct iovec piece = {0};

	if (unlikely(segments->count != 1 || !segment->length ||
		     find(engine, segment, rights, &exposure) ||
		     exposure->view.region.counters[write] ||
		     region_view_reach(&exposure->view, segment->address, segment->length, write,
				       &piece)))
		return NULL;
	return piece.iov_len == segment->length ? piece.iov_base : NULL;
}

static void take_write(struct peer *peer, struct payload payload)
{
	struct inbound_write *inbound = &peer->rma.write;
	const struct wire_access *access = &inbound->access;
	struct iovec piece = {0};

	inbound->left -= payload.length;
	while (payload.length && !inbound->error) {
		inbound->error =
			reach(peer->engine, &inbound->segments, payload.length, true, &piece);
		if (inbound->error)
			break;
		if (piece.iov_base != payload.bytes)
			copy_bytes(piece.iov_base, payload.bytes, piece.iov_len);
		pass(&inbound->segments, piece.iov_len);
		payload.bytes += piece.iov_len;
		payload.length -= piece.iov_len;
	}
	if (inbound->left)
		return;
	if (!inbound->error) {
		count_regions(peer->engine, &inbound->segments, true);
		announce(peer, FI_RMA | FI_REMOTE_WRITE, access->head.flags, access->data,
			 inbound->length);
	}
	reply_acknowledge(peer, access->id, inbound->error);
}

int target_on_write(struct peer *peer, const struct wire_write *frame, struct payload payload)
{
	struct inbound_write *inbound = &peer->rma.write;
	uint64_t length;

	if (inbound->left || !parse(&frame->access, &payload, &inbound->segments, &length) ||
	    payload.length > length)
		return -EPROTO;

	/* A peer with RDMA is to be granted the region. */
	void *memory = payload.length == length && peer_reach(peer) != REACH_RDMA
			       ? reach_whole(peer->engine, &inbound->segments, FI_REMOTE_WRITE)
			       : NULL;

	if (likely(memory)) {
		struct wire_answer ack = reply_ack(frame->access.id, 0);

		copy_bytes(memory, payload.bytes, payload.length);
		announce(peer, FI_RMA | FI_REMOTE_WRITE, frame->access.head.flags,
			 frame->access.data, frame->done + payload.length);
		reply_send_with(peer, &ack, sizeof(ack), (struct payload){0});
		return 0;
	}
	inbound->left = length;
	inbound->length = frame->done + length;
	inbound->access = frame->access;
	inbound->error = target_admit(peer, &frame->access, &inbound->segments, FI_REMOTE_WRITE);
	take_write(peer, payload);
	return 0;
}

struct iovec target_place(struct peer *peer)
{
	struct inbound_write *inbound = &peer->rma.write;
	struct iovec piece = {0};

	if (!inbound->left || inbound->error ||
	    reach(peer->engine, &inbound->segments, BULK_PIECE_MAX, true, &piece))
		return (struct iovec){0};
	return piece;
}

int target_on_write_more(struct peer *peer, const struct wire_head *frame, struct payload payload)
{
	if (!peer->rma.write.left || payload.length > peer->rma.write.left)
		return -EPROTO;
	take_write(peer, payload);
	return 0;
}

void target_forget(struct peer *peer)
{
	peer->rma.write.left = 0;
	drop_copy(peer);
	peer->rma.offered = 0;
	peer->rma.copies_refused = false;
}

static uint64_t length_left(const struct segments *segments)
{
	uint64_t length = 0;

	for (size_t i = segments->next; i < segments->count; i++)
		length += segments->items[i].length;
	return length;
}

/*
 * The link keeps a copy, since the region may close before the bytes have arrived. Leaves any fault
 * to the frames. Returns false if there is no room.
 */
static bool stream_in_bulk(struct peer *peer, uint32_t id, struct segments *segments)
{
	const struct wire_answer head = {{WIRE_RESULT, 0, 0}, id};
	struct iovec piece = {0};

	if (reach(peer->engine, segments, BULK_PIECE_MAX, false, &piece) ||
	    piece.iov_len < BULK_MIN)
		return true;

	size_t sent = stream_bulk(peer, &head, sizeof(head), piece, BULK_COPIED);

	pass(segments, sent);
	return sent;
}

bool target_stream(struct peer *peer, uint32_t id, struct segments *segments)
{
	uint64_t left = length_left(segments);

	if (left >= BULK_READ_MIN && peer_link(peer)->bulk) {
		uint64_t before = left;

		if (!stream_in_bulk(peer, id, segments))
			return false;
		left = length_left(segments);
		if (left >= BULK_READ_MIN && left != before) {
			peer_wake(peer);
			return false;
		}
	}
	for (int frames = 0; frames < FRAMES_PER_TURN; frames++) {
		struct iovec piece = {0};
		int error = left ? reach(peer->engine, segments, CHUNK_SIZE, false, &piece) : 0;
		bool last = error || piece.iov_len == left;
		struct wire_answer head =
			error ? reply_ack(id, error)
			      : (struct wire_answer){{WIRE_RESULT, last ? WIRE_LAST : 0, 0}, id};
		uint8_t *frame = peer_reserve(peer, sizeof(head) + piece.iov_len);

		if (!frame)
			return false;
		memcpy(frame, &head, sizeof(head));
		copy_bytes(frame + sizeof(head), piece.iov_base, piece.iov_len);
		if (last && !error) {
			count_regions(peer->engine, segments, false);
			announce(peer, FI_RMA | FI_REMOTE_READ, 0, 0, 0);
		}
		peer_commit(peer, sizeof(head) + piece.iov_len, false);
		if (last)
			return true;
		pass(segments, piece.iov_len);
		left -= piece.iov_len;
	}
	peer_wake(peer);
	return false;
}

int target_on_read(struct peer *peer, const struct wire_access *frame, struct payload payload)
{
	struct segments segments;
	uint64_t length;

	if (!parse(frame, &payload, &segments, &length))
		return -EPROTO;

	int error = target_admit(peer, frame, &segments, FI_REMOTE_READ);

	if (error) {
		reply_acknowledge(peer, frame->id, error);
	} else if (!reply_may_go(peer) || !target_stream(peer, frame->id, &segments)) {
		struct reply *reply = reply_open(peer, REPLY_READ, frame->id);

		if (reply)
			reply->read = segments;
	}
	return 0;
}

/* A segment may cross from one of a region's buffers to the next, but not within an element. */
static int gather_targets(struct engine *engine, const struct segments *segments, uint64_t rights,
			  size_t size, struct iovec *pieces, size_t *count)
{
	for (size_t i = 0; i < segments->count; i++) {
		struct wire_segment rest = segments->items[i];
		struct exposure *exposure = NULL;
		int error = find(engine, &rest, rights, &exposure);

		for (; !error && rest.length; ++*count) {
			struct iovec *piece = &pieces[*count];

			error = -region_view_reach(&exposure->view, rest.address, rest.length,
						   rights & FI_REMOTE_WRITE, piece);
			if (error || piece->iov_len & (size - 1))
				return error ? error : FI_EINVAL;
			rest.address += piece->iov_len;
			rest.length -= piece->iov_len;
		}
		if (error)
			return error;
	}
	return 0;
}

int target_on_atomic(struct peer *peer, const struct wire_atomic *frame, struct payload payload)
{
	const struct wire_access *access = &frame->access;
	bool fetch = access->head.flags & WIRE_FETCH;
	bool write = frame->operation != FI_ATOMIC_READ;
	bool compare = arithmetic_compares(frame->operation);
	size_t size = arithmetic_size(frame->datatype, frame->operation);
	struct iovec pieces[IOV_LIMIT * REGION_PIECES];
	uint8_t results[ATOMIC_SIZE];
	struct segments segments;
	size_t count = 0;
	uint64_t length;

	if (!parse(access, &payload, &segments, &length) || length > ATOMIC_SIZE || !size ||
	    (!write && !fetch) || payload.length != length * (write + compare))
		return -EPROTO;

	uint64_t rights = (write ? FI_REMOTE_WRITE : 0) | (fetch ? FI_REMOTE_READ : 0);
	void *memory = length & (size - 1) ? NULL : reach_whole(peer->engine, &segments, rights);
	int error = 0;

	if (likely(memory))
		pieces[count++] = (struct iovec){memory, length};
	else
		error = gather_targets(peer->engine, &segments, rights, size, pieces, &count);
	if (!error) {
		for (size_t i = 0, at = 0; i < count; at += pieces[i++].iov_len)
			arithmetic_apply(frame->datatype, frame->operation, pieces[i].iov_base,
					 write ? payload.bytes + at : NULL,
					 compare ? payload.bytes + length + at : NULL,
					 fetch ? results + at : NULL,
					 pieces[i].iov_len >> __builtin_ctzl(size));
		if (unlikely(!memory))
			count_regions(peer->engine, &segments, write);
		announce(peer, FI_ATOMIC | (fetch ? FI_REMOTE_READ : FI_REMOTE_WRITE),
			 access->head.flags, access->data, length);
	}
	if (error || !fetch)
		reply_acknowledge(peer, access->id, error);
	else
		reply_send_with(peer,
				&(struct wire_answer){{WIRE_RESULT, WIRE_LAST, 0}, access->id},
				sizeof(struct wire_answer), (struct payload){results, length});
	return 0;
}
