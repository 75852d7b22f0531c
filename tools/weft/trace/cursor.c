/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Merges a file's blocks. Only those that overlap in time are open at once, a chunk of each. */
#include "weft/trace/cursor.h"

#include <stdlib.h>
#include <string.h>

#include "trace/packing.h"
#include "weft/output.h"
#include "weft/trace/load.h"

#define CHUNK_BYTES (12 * KIB)
#define EVENT_SIZE sizeof(struct fi_weft_event)
/* Far more ticks than two processors' counters differ by. */
#define TICKS_SLACK (UINT64_C(1) << 32)

struct chunk {
	const struct extent *extent;
	struct fi_weft_event next; /* as the file has it */
	size_t next_length;	   /* 0 until it has been read */
	struct packing packing;
	uint64_t offset; /* of bytes[at], where "next" is stored */
	size_t at;
	size_t count;
	uint8_t bytes[];
};

static size_t bytes_left(const struct chunk *chunk)
{
	return chunk->extent->end - chunk->offset;
}

/* Has "needed" bytes ready, or else all that the extent still holds. */
static bool fill(struct cursor *cursor, struct chunk *chunk, size_t needed)
{
	if (chunk->at + min_size(needed, bytes_left(chunk)) <= chunk->count)
		return true;
	chunk->at = 0;
	chunk->count = min_size(bytes_left(chunk), CHUNK_BYTES);
	cursor->failed = !process_read(cursor->process, chunk->offset, chunk->bytes, chunk->count);
	return !cursor->failed;
}

/* Returns false if the rest of the chunk is of no use. */
static bool read_next(struct cursor *cursor, struct chunk *chunk)
{
	if (!bytes_left(chunk) || !fill(cursor, chunk, PACKED_EVENT_MAX))
		return false;
	if (!chunk->extent->packed) {
		memcpy(&chunk->next, chunk->bytes + chunk->at, EVENT_SIZE);
		chunk->next_length = EVENT_SIZE;
		return true;
	}
	chunk->next_length = packing_read(&chunk->packing, chunk->bytes + chunk->at,
					  chunk->count - chunk->at, &chunk->next);
	if (!chunk->next_length && !chunk->extent->cut)
		cursor->failed = !process_corrupt(cursor->process, chunk->offset,
						  "an event that does not fit its block");
	return chunk->next_length;
}

static void open_due_extents(struct cursor *cursor)
{
	struct heap *heap = &cursor->open_extents;

	for (; cursor->next_extent < cursor->process->extent_count; cursor->next_extent++) {
		const struct extent *extent = &cursor->process->extents[cursor->next_extent];

		if (heap->count && extent->first >= heap->entries[0].key)
			break;

		size_t bytes = min_size(extent->end - extent->offset, CHUNK_BYTES);
		struct chunk *chunk = allocate(1, sizeof(*chunk) + bytes);

		chunk->extent = extent;
		chunk->offset = extent->offset;
		heap_add(heap, extent->first, cursor->next_extent, chunk);
	}
}

/* Of the next event, if it is a mark, with its text. */
static size_t mark_length(const struct chunk *chunk)
{
	size_t size = chunk->next.size;

	return chunk->next_length +
	       (chunk->extent->packed ? size : trace_text_slots(size) * EVENT_SIZE);
}

static bool extent_is_reused(struct process *process, const struct extent *extent)
{
	uint64_t first;

	return process_read(process, extent->offset, &first, sizeof(first)) &&
	       first != extent->first;
}

static const char *find_damage(const struct process *process, const struct chunk *chunk)
{
	const struct fi_weft_event *event = &chunk->next;
	uint64_t start = process->header.start.ticks;
	uint64_t written = chunk->extent->written;

	if (event->type >= process->type_count)
		return "an event of a type that the file does not describe";
	if (event->link >= TRACE_LINK_COUNT)
		return "an event on an unknown link";
	if ((event->time < start && start - event->time > TICKS_SLACK) ||
	    (event->time > written && event->time - written > TICKS_SLACK) ||
	    event->time == UINT64_MAX)
		return "an event at an impossible time";
	if (process->types[event->type] == TRACE_MARK &&
	    (event->size > FI_WEFT_MARK_MAX ||
	     (process->has_end && mark_length(chunk) > bytes_left(chunk))))
		return "a mark of an impossible length";
	return NULL;
}

/* Returns how many bytes it took, or 0 if the rest of the chunk is of no use. */
static size_t take(struct cursor *cursor, struct chunk *chunk)
{
	struct process *process = cursor->process;

	if (!chunk->next_length && !read_next(cursor, chunk))
		return 0;

	const char *damage = find_damage(process, chunk);

	if (damage) {
		/* A running process may have used the block again since we saw its header. */
		if (process->has_end || !(process->header.flags & TRACE_FLAG_FLIGHT) ||
		    !extent_is_reused(process, chunk->extent))
			cursor->failed = !process_corrupt(process, chunk->offset, damage);
		return 0;
	}

	uint64_t earlier = cursor->event.time;
	struct fi_weft_event *event = &cursor->event;
	size_t taken = chunk->next_length;

	*event = chunk->next;
	event->time = max_size(event->time, earlier);
	event->type = process->types[event->type];
	cursor->offset = chunk->offset;
	if (event->type == TRACE_MARK) {
		taken = mark_length(chunk);
		if (taken > bytes_left(chunk) || !fill(cursor, chunk, taken))
			return 0;
		memcpy(cursor->text, chunk->bytes + chunk->at + chunk->next_length, event->size);
		cursor->text[event->size] = '\0';
		event->text = cursor->text;
	}
	return taken;
}

static bool take_earliest(struct cursor *cursor)
{
	struct chunk *chunk = cursor->open_extents.entries[0].item;
	size_t taken = take(cursor, chunk);

	chunk->at += taken;
	chunk->offset += taken;
	cursor->bytes_read += taken;
	if (taken && read_next(cursor, chunk)) {
		heap_raise_first(&cursor->open_extents, chunk->next.time);
	} else {
		heap_remove_first(&cursor->open_extents);
		free(chunk);
	}
	return taken && !cursor->failed;
}

static bool find_event(struct cursor *cursor)
{
	const struct fi_weft_event *event = &cursor->event;
	struct process *process = cursor->process;

	/* Before the horizon, only some threads' events are left. */
	do {
		open_due_extents(cursor);
		if (cursor->failed || !cursor->open_extents.count)
			return false;
	} while (!take_earliest(cursor) || event->time <= process->header.horizon);
	cursor->endpoint = endpoint_find(cursor->trace, process, event->endpoint, event->time);
	cursor->peer = event->peer ? peer_find(cursor->trace, cursor->endpoint, event->peer) : NULL;
	return true;
}

bool cursor_next(struct cursor *cursor)
{
	if (!cursor->parts_left) {
		if (!find_event(cursor))
			return false;
		if (!trace_type_is_compound(cursor->event.type))
			return true;
		cursor->compound = cursor->event;
		cursor->parts_left = TRACE_PARTS;
	}
	cursor->event = trace_event_part(&cursor->compound, TRACE_PARTS - cursor->parts_left--);
	return true;
}

void cursor_close(struct cursor *cursor)
{
	while (cursor->open_extents.count)
		free(cursor->open_extents.entries[--cursor->open_extents.count].item);
	free(cursor->open_extents.entries);
}
