/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Writes frames into a connection's ring, and reads them from the other. */
#pragma once

#include <string.h>

#include "link/shm/shm.h"

/* How far ahead a writer in a burst takes cache lines over from the reader. */
#define SLOTS_AHEAD 4
/* How much of a bulk frame is fetched while its header is being read. */
#define BULK_AHEAD (KIB + CACHE_LINE)

void *shm_reserve_slowly(struct shm_connection *connection, size_t length);
void shm_ring_bell(struct shm_connection *connection);
void shm_announce_room(struct shm_connection *connection);

ALWAYS_INLINE struct slot *slot_at(struct slot *slots, uint32_t count)
{
	return &slots[count % RING_SLOTS];
}

ALWAYS_INLINE void prefetch_for_writing(const void *address)
{
#if defined(__x86_64__)
	/* Compilers emit this only with -mprfchw, though every x86-64 processor accepts it. */
	__asm__("prefetchw %0" : : "m"(*(const char *)address));
#else
	__builtin_prefetch(address, 1);
#endif
}

/* Whether shm_slot() is known to be free. */
ALWAYS_INLINE bool shm_has_slot(const struct shm_connection *connection)
{
	return connection->out.count != connection->out.limit;
}

ALWAYS_INLINE void *shm_slot(struct shm_connection *connection)
{
	return slot_at(connection->out.slots, connection->out.count)->bytes;
}

/* Room for a frame of 1 to LINK_FRAME_MAX bytes, or NULL. The caller commits the same length. */
ALWAYS_INLINE void *shm_reserve(struct shm_connection *connection, size_t length)
{
	if (likely(length <= SLOT_BYTES && shm_has_slot(connection)))
		return shm_slot(connection);
	return shm_reserve_slowly(connection, length);
}

ALWAYS_INLINE void shm_commit(struct shm_connection *connection, size_t length)
{
	struct ring_writer *out = &connection->out;
	struct slot *slots = out->slots;
	uint32_t count = out->count;

	if (length > SLOT_BYTES) {
		memcpy(slot_at(slots, count)->bytes, &out->position, sizeof(out->position));
		out->position += align_up(length, CACHE_LINE);
	}
	out->count = count + 1;
	store_release(&slot_at(slots, count)->stamp, (count + 1) << 16 | (uint32_t)length);
	/* In a ping-pong this would only make the reader's next look a cache miss. */
	if (out->burst++)
		prefetch_for_writing(slot_at(slots, count + SLOTS_AHEAD));
	/* The processor's half of this fence is the membarrier() of whoever sets wants_bell. */
	atomic_signal_fence(memory_order_seq_cst);
	if (unlikely(load_relaxed(&out->control->wants_bell)))
		shm_ring_bell(connection);
}

ALWAYS_INLINE bool shm_has_frame(const struct shm_connection *connection)
{
	const struct ring_reader *in = &connection->in;
	const struct slot *slot = slot_at(in->slots, in->count);

	/* The slot's second line then comes together with its first, not after it. */
	__builtin_prefetch((const char *)slot + CACHE_LINE);
	return load_relaxed(&slot->stamp) >> 16 == (uint16_t)(in->count + 1);
}

/* A frame is often answered. Taking the answer's slot over now hides the time to handle it. */
ALWAYS_INLINE void shm_start_reading(struct shm_connection *connection)
{
	const char *slot = (char *)slot_at(connection->out.slots, connection->out.count);

	prefetch_for_writing(slot);
	prefetch_for_writing(slot + CACHE_LINE);
}

/* The oldest frame, the same until it is consumed. One of impossible length has length 0. */
ALWAYS_INLINE bool shm_peek(struct shm_connection *connection, struct frame *frame)
{
	struct ring_reader *in = &connection->in;
	struct slot *slot = slot_at(in->slots, in->count);
	/* Pairs with the release in shm_commit(). */
	uint32_t stamp = load_acquire(&slot->stamp);

	if (stamp >> 16 != (uint16_t)(in->count + 1))
		return false;
	frame->bytes = slot->bytes;
	frame->length = (uint16_t)stamp;
	if (frame->length > SLOT_BYTES) {
		uint32_t position = *(volatile uint32_t *)(void *)slot->bytes;

		if (unlikely(frame->length > LINK_FRAME_MAX))
			frame->length = 0;
		frame->bytes = in->bulk + position % BULK_SIZE;
		in->next_position = position + align_up(frame->length, CACHE_LINE);
		for (size_t at = 0; at < min_size(frame->length, BULK_AHEAD); at += CACHE_LINE)
			__builtin_prefetch((const char *)frame->bytes + at);
	}
	return true;
}

ALWAYS_INLINE void shm_consume(struct shm_connection *connection)
{
	struct ring_reader *in = &connection->in;

	in->count++;
	store_release(&in->control->consumed, (uint64_t)in->next_position << 32 | in->count);
}

/* After one or more calls of shm_consume(). */
ALWAYS_INLINE void shm_finish_reading(struct shm_connection *connection)
{
	connection->out.burst = 0;
	/* The processor's half of this fence is the membarrier() of whoever sets wants_room. */
	atomic_signal_fence(memory_order_seq_cst);
	if (unlikely(load_relaxed(&connection->in.control->wants_room)))
		shm_announce_room(connection);
}

/* Once for each poll. */
ALWAYS_INLINE bool shm_needs_tending(struct shm_link *link)
{
	return unlikely(!--link->countdown || load_relaxed(&link->mailbox->rung));
}
