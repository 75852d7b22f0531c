/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Writes frames into a connection's ring, and reads them from the other. */
#pragma once

#include <string.h>

#include "link/shm/shm.h"

/* Behind this many unanswered frames, a writer goes for rate rather than latency. */
#define BURST_FRAMES 2
/* How far ahead a writer in a burst takes cache lines over from the reader. */
#define SLOTS_AHEAD 2
/* How much of a bulk frame is fetched while its header is being read. */
#define BULK_AHEAD (KIB + CACHE_LINE)
/* With more rings than this in use, their bulk bytes crowd each other out of the caches. */
#define FEW_HOT_RINGS 6

void *shm_reserve_slowly(struct shm_connection *connection, size_t length);
void shm_take_bulk_over(struct ring_writer *out);
void shm_pass_bulk_frame(struct shm_connection *connection, size_t length);
void shm_ring_bell(struct shm_connection *connection);
void shm_announce_room(struct shm_connection *connection);

#if THREAD_SANITIZER
#include <sanitizer/tsan_interface.h>

/*
 * Two endpoints of one process map a ring at different addresses, so ThreadSanitizer cannot pair a
 * stamp's release with its acquire. The writer's cookie picks an address that both sides know.
 */
extern uint64_t shm_sanitizer_tokens[1024];
#define tell_sanitizer(event, cookie) \
	__tsan_##event(&shm_sanitizer_tokens[(cookie) % ARRAY_SIZE(shm_sanitizer_tokens)])
#else
#define tell_sanitizer(event, cookie) ((void)0)
#endif

ALWAYS_INLINE struct cell *cell_at(struct cell *cells, uint32_t count)
{
	return &cells[count % RING_CELLS];
}

ALWAYS_INLINE uint32_t stamp_number(uint32_t count)
{
	return (uint16_t)(count + 1);
}

ALWAYS_INLINE void prefetch_slot_for_writing(struct cell *cells, uint32_t count)
{
	const char *slot = (char *)cell_at(cells, count & ~(SLOT_CELLS - 1));

	prefetch_for_writing(slot);
	prefetch_for_writing(slot + CACHE_LINE);
}

ALWAYS_INLINE size_t room_in_slot(uint32_t count)
{
	return SLOT_BYTES - (size_t)(count % SLOT_CELLS) * CELL_SIZE;
}

/* It ends with a cache line. A payload of round size then begins with one, and is copied faster. */
ALWAYS_INLINE uint8_t *bulk_frame(uint8_t *bulk, uint32_t position, size_t length)
{
	return bulk + align_down(position % BULK_SIZE, CACHE_LINE) + -length % CACHE_LINE;
}

/* Whether shm_cell(), and the rest of its slot, is known to be free. */
ALWAYS_INLINE bool shm_has_cell(const struct shm_connection *connection)
{
	return connection->out.count != connection->out.limit;
}

/* If so, the frame may be written at shm_cell() and given to shm_commit_cells(). */
ALWAYS_INLINE bool shm_fits(const struct shm_connection *connection, size_t length)
{
	return length <= room_in_slot(connection->out.count) && shm_has_cell(connection);
}

ALWAYS_INLINE void *shm_cell(struct shm_connection *connection)
{
	return cell_at(connection->out.cells, connection->out.count)->bytes;
}

/* Room for a frame of 1 to LINK_FRAME_MAX bytes, or NULL. The caller commits the same length. */
ALWAYS_INLINE void *shm_reserve(struct shm_connection *connection, size_t length)
{
	return likely(shm_fits(connection, length)) ? shm_cell(connection)
						    : shm_reserve_slowly(connection, length);
}

/* The next frame begins a slot, unless a burst is on and another like this one fits in. */
ALWAYS_INLINE void shm_commit_cells(struct shm_connection *connection, size_t length)
{
	struct ring_writer *out = &connection->out;
	uint32_t count = out->count;
	struct cell *cell = cell_at(out->cells, count);
	uint32_t size = (length + sizeof(cell->stamp) + CELL_SIZE - 1) / CELL_SIZE;
	uint32_t step = SLOT_CELLS - count % SLOT_CELLS;

	if (out->burst++ >= BURST_FRAMES) {
		if (2 * size <= step) {
			step = size;
			/* Old bytes there could pass for its stamp, and so could 0. */
			store_relaxed(&cell[step].stamp, stamp_number(count) << STAMP_NUMBER_SHIFT);
		} else {
			prefetch_slot_for_writing(out->cells, count + SLOTS_AHEAD * SLOT_CELLS);
		}
	}
	out->count = count + step;
	tell_sanitizer(release, connection->cookie);
	store_release(&cell->stamp, stamp_number(count) << STAMP_NUMBER_SHIFT |
					    (step - 1) << STAMP_STEP_SHIFT | (uint32_t)length);
	/* The processor's half of this fence is the membarrier() of whoever sets wants_bell. */
	atomic_signal_fence(memory_order_seq_cst);
	if (unlikely(load_relaxed(&out->control->wants_bell)))
		shm_ring_bell(connection);
}

ALWAYS_INLINE void shm_commit(struct shm_connection *connection, size_t length)
{
	struct ring_writer *out = &connection->out;

	if (length > room_in_slot(out->count)) {
		memcpy(shm_cell(connection), &out->position, sizeof(out->position));
		shm_pass_bulk_frame(connection, length);
	}
	shm_commit_cells(connection, length);
}

ALWAYS_INLINE bool shm_has_frame(const struct shm_connection *connection)
{
	const struct ring_reader *in = &connection->in;

	/* The slot's second line then comes together with its first, not after it. */
	__builtin_prefetch(cell_at(in->cells, in->count | (SLOT_CELLS - 1)));
	return load_relaxed(&cell_at(in->cells, in->count)->stamp) >> STAMP_NUMBER_SHIFT ==
	       stamp_number(in->count);
}

/* A frame is often answered. Taking the answer's slot over now hides the time to handle it. */
ALWAYS_INLINE void shm_start_reading(struct shm_connection *connection)
{
	prefetch_slot_for_writing(connection->out.cells, connection->out.count);
}

/*
 * How many frames one poll should take from a hot ring. An answer is likely to be alone, and the
 * peer has taken the next slot over by then: a look at that would hold the answer up.
 */
ALWAYS_INLINE int shm_frames_for_a_poll(const struct shm_connection *connection)
{
	return connection->out.burst - 1 < BURST_FRAMES ? 1 : RING_CELLS;
}

/* While the ring stays in the caches, two copies at once beat a rendezvous up to its whole size. */
static inline size_t shm_eager_max(const struct shm_connection *connection)
{
	return connection->link->hot_count <= FEW_HOT_RINGS ? BULK_SIZE
							    : shm_link_type.traits.eager_max;
}

/* The oldest frame, the same until it is consumed. One of impossible length has length 0. */
ALWAYS_INLINE bool shm_peek(struct shm_connection *connection, struct frame *frame)
{
	struct ring_reader *in = &connection->in;
	uint32_t count = in->count;
	struct cell *cell = cell_at(in->cells, count);
	/* Pairs with the release in shm_commit_cells(). */
	uint32_t stamp = load_acquire(&cell->stamp);

	if (stamp >> STAMP_NUMBER_SHIFT != stamp_number(count))
		return false;
	tell_sanitizer(acquire, connection->peer_cookie);
	frame->bytes = cell->bytes;
	frame->length = stamp & STAMP_LENGTH_MASK;
	in->next_count = count + 1 + (stamp >> STAMP_STEP_SHIFT) % SLOT_CELLS;
	/* This is a burst of the smallest frames, and the writer is likely to be ahead. */
	if (count % SLOT_CELLS == 1) {
		__builtin_prefetch(cell_at(in->cells, count + SLOT_CELLS));
		__builtin_prefetch(cell_at(in->cells, count + SLOT_CELLS + 2));
	}
	if (frame->length > room_in_slot(count)) {
		uint32_t position = *(volatile uint32_t *)(void *)cell->bytes;

		if (unlikely(frame->length > LINK_FRAME_MAX))
			frame->length = 0;
		frame->bytes = bulk_frame(in->bulk, position, frame->length);
		in->next_position = position + align_up(frame->length, CACHE_LINE);
		for (size_t at = 0; at < min_size(frame->length, BULK_AHEAD); at += CACHE_LINE)
			__builtin_prefetch((const char *)frame->bytes + at);
	}
	return true;
}

ALWAYS_INLINE void shm_consume(struct shm_connection *connection)
{
	struct ring_reader *in = &connection->in;

	in->count = in->next_count;
	store_release(&in->control->consumed, (uint64_t)in->next_position << 32 | in->count);
}

/* After one or more calls of shm_consume(). */
ALWAYS_INLINE void shm_finish_reading(struct shm_connection *connection)
{
	connection->out.burst = 0;
	connection->out.answered = connection->out.position;
	/* The processor's half of this fence is the membarrier() of whoever sets wants_room. */
	atomic_signal_fence(memory_order_seq_cst);
	if (unlikely(load_relaxed(&connection->in.control->wants_room)))
		shm_announce_room(connection);
}

/* For a poll that found no frame. */
ALWAYS_INLINE void shm_use_idle_time(struct shm_connection *connection)
{
	if (unlikely(connection->out.position != connection->out.answered))
		shm_take_bulk_over(&connection->out);
}

ALWAYS_INLINE bool shm_needs_tending(struct shm_link *link)
{
	return unlikely(load_relaxed(&link->mailbox->rung));
}
