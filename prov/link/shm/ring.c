/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Finds room in a ring when the fast path knows of none, and keeps its pages few and ready. */
#include "link/shm/ring.h"

#include <sys/mman.h>
#include <unistd.h>

/* Short bulk frames go back to the start once they have filled this much, to touch few pages. */
#define REWIND_STEP (8 * KIB)
#define REWIND_FRAME_MAX 512
/* With more connections than this, all frames go back before they pass the bytes that are kept. */
#define FEW_CONNECTIONS 8
#define BULK_KEPT (2 * REWIND_STEP)
/* More would delay the poll that finds the answer. */
#define LINES_FOR_EACH_POLL 16
/* A reader's processor fetches on beyond a frame of this length, by up to the gap. */
#define RUN_ON_MIN KIB
#define RUN_ON_GAP (2 * KIB)
/* Frames of this length are parts of a long transfer, which the processors follow by themselves. */
#define STREAMED_MIN (8 * KIB)

#if THREAD_SANITIZER
uint64_t shm_sanitizer_tokens[1024];
#endif

/* Returns whether all frames are consumed. Nonsense from the reader only spoils its own frames. */
static bool learn_room(struct ring_writer *out)
{
	/* Pairs with the release in shm_consume(). */
	uint64_t consumed = load_acquire(&out->control->consumed);
	uint32_t count = (uint32_t)consumed;
	uint32_t position = consumed >> 32;
	uint32_t slot = align_down(count, SLOT_CELLS);

	if (out->count - slot <= RING_CELLS)
		out->limit = slot + RING_CELLS;
	if (out->position - position < out->position - out->oldest)
		out->oldest = position;
	return count == out->count;
}

static bool has_room(const struct shm_connection *connection, size_t bulk)
{
	const struct ring_writer *out = &connection->out;

	return shm_has_cell(connection) && out->position - out->oldest + bulk <= BULK_SIZE;
}

static void rewind_if_drained(struct ring_writer *out)
{
	if (learn_room(out))
		out->position = out->oldest = out->answered = align_up(out->position, BULK_SIZE);
}

static bool spreads(const struct ring_writer *out, size_t bulk)
{
	return out->position % BULK_SIZE + bulk >= BULK_KEPT;
}

static bool is_one_of_many(const struct shm_connection *connection)
{
	return connection->link->capacity > FEW_CONNECTIONS ||
	       connection->link->hot_count > FEW_HOT_RINGS;
}

void *shm_reserve_slowly(struct shm_connection *connection, size_t length)
{
	struct ring_writer *out = &connection->out;
	size_t bulk = length > room_in_slot(out->count) ? align_up(length, CACHE_LINE) : 0;

	if (out->position % REWIND_STEP + bulk >= REWIND_STEP &&
	    (bulk <= REWIND_FRAME_MAX || (is_one_of_many(connection) && spreads(out, bulk))))
		rewind_if_drained(out);
	if (bulk && spreads(out, bulk)) {
		out->spread = 2;
		connection->link->spread = true;
	}
	if (!has_room(connection, bulk)) {
		learn_room(out);
		if (!has_room(connection, bulk))
			return NULL;
	}
	return bulk ? bulk_frame(out->bulk, out->position, length) : shm_cell(connection);
}

static void trim(struct ring_writer *out)
{
	size_t page = (size_t)getpagesize();
	uintptr_t start = align_up((uintptr_t)out->bulk + BULK_KEPT, page);
	uintptr_t end = align_down((uintptr_t)out->bulk + BULK_SIZE + LINK_FRAME_MAX, page);

	if (out->spread == 1 && !learn_room(out))
		return;
	if (--out->spread)
		return;
	rewind_if_drained(out);
	madvise((void *)start, end - start, MADV_REMOVE);
}

void shm_trim(struct shm_link *link)
{
	link->spread = false;
	for (uint32_t bell = 0; bell < link->capacity; bell++) {
		struct shm_connection *connection = link->connections[bell];

		if (connection && connection->out.spread) {
			trim(&connection->out);
			link->spread |= connection->out.spread != 0;
		}
	}
}

/*
 * Free bulk lines are still in the reader's cache, and a store has to wait for each. While an
 * answer is awaited, this fetches enough for as many bytes again, short of those just written.
 */
void shm_take_bulk_over(struct ring_writer *out)
{
	size_t written = min_size(out->position - out->answered, BULK_SIZE);
	size_t wanted = min_size(written, BULK_SIZE - written);
	size_t ahead = out->taken - out->position;

	if (ahead > BULK_SIZE)
		ahead = 0;
	for (int left = LINES_FOR_EACH_POLL; left && ahead < wanted; left--, ahead += CACHE_LINE)
		prefetch_for_writing(out->bulk + (out->position + ahead) % BULK_SIZE);
	out->taken = out->position + ahead;
	if (ahead >= wanted)
		out->answered = out->position;
}

/* In a burst no poll does that, and the next frame is likely to be as long as the last. */
static void take_next_frame_over(struct ring_writer *out, size_t length)
{
	if (out->position - out->oldest + length > BULK_SIZE)
		return;
	for (size_t ahead = 0; ahead < length; ahead += CACHE_LINE)
		prefetch_for_writing(out->bulk + (out->position + ahead) % BULK_SIZE);
}

/* A gap behind a frame keeps its reader from taking the next one's lines back. */
void shm_pass_bulk_frame(struct shm_connection *connection, size_t length)
{
	struct ring_writer *out = &connection->out;

	out->position += align_up(length, CACHE_LINE);
	if (length >= STREAMED_MIN)
		return;
	if (out->burst >= BURST_FRAMES) {
		take_next_frame_over(out, length);
	} else if (length >= RUN_ON_MIN && !is_one_of_many(connection)) {
		out->position += RUN_ON_GAP;
		out->answered += RUN_ON_GAP;
	}
}
