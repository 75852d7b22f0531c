/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Merges a file's blocks. Only those that overlap in time are open at once, a chunk of each. */
#include "weft/trace/cursor.h"

#include <stdlib.h>
#include <string.h>

#include "weft/output.h"
#include "weft/trace/load.h"

#define CHUNK_EVENTS 256
#define EVENT_SIZE sizeof(struct fi_weft_event)
/* Far more ticks than two processors' counters differ by. */
#define TICKS_SLACK (UINT64_C(1) << 32)

struct chunk {
	const struct extent *extent;
	uint64_t offset; /* of events[at] */
	size_t at;
	size_t count;
	struct fi_weft_event events[];
};

static size_t events_left(const struct chunk *chunk)
{
	return (chunk->extent->end - chunk->offset) / EVENT_SIZE;
}

/* Has "needed" events ready, which the extent holds. */
static bool fill(struct cursor *cursor, struct chunk *chunk, size_t needed)
{
	if (chunk->at + needed <= chunk->count)
		return true;
	chunk->at = 0;
	chunk->count = min_size(events_left(chunk), CHUNK_EVENTS);
	cursor->failed = !process_read(cursor->process, chunk->offset, chunk->events,
				       chunk->count * EVENT_SIZE);
	return !cursor->failed;
}

static void open_due_extents(struct cursor *cursor)
{
	struct heap *heap = &cursor->open_extents;

	for (; cursor->next_extent < cursor->process->extent_count; cursor->next_extent++) {
		const struct extent *extent = &cursor->process->extents[cursor->next_extent];

		if (heap->count && extent->first >= heap->entries[0].key)
			break;

		size_t bytes = min_size(extent->end - extent->offset, CHUNK_EVENTS * EVENT_SIZE);
		struct chunk *chunk = allocate(1, sizeof(*chunk) + bytes);

		chunk->extent = extent;
		chunk->offset = extent->offset;
		heap_add(heap, extent->first, cursor->next_extent, chunk);
	}
}

static bool extent_is_reused(struct process *process, const struct extent *extent)
{
	uint64_t first;

	return process_read(process, extent->offset, &first, sizeof(first)) &&
	       first != extent->first;
}

static const char *find_damage(const struct process *process, const struct chunk *chunk)
{
	const struct fi_weft_event *event = &chunk->events[chunk->at];
	uint64_t start = process->header.start.ticks;
	uint64_t written = chunk->extent->written;

	if (event->type >= process->type_count)
		return "an event of a type that the file does not describe";
	if (event->link > FI_WEFT_LINK_VERBS)
		return "an event on an unknown link";
	if ((event->time < start && start - event->time > TICKS_SLACK) ||
	    (event->time > written && event->time - written > TICKS_SLACK) ||
	    event->time == UINT64_MAX)
		return "an event at an impossible time";
	if (process->types[event->type] == TRACE_MARK &&
	    (event->size > FI_WEFT_MARK_MAX ||
	     (process->has_end && trace_text_slots(event->size) >= events_left(chunk))))
		return "a mark of an impossible length";
	return NULL;
}

/* Returns how many events' places it took, or 0 if the rest of the chunk is of no use. */
static size_t take(struct cursor *cursor, struct chunk *chunk)
{
	struct process *process = cursor->process;

	if (!fill(cursor, chunk, 1))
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
	size_t taken = 1;

	*event = chunk->events[chunk->at];
	event->time = max_size(event->time, earlier);
	event->type = process->types[event->type];
	cursor->offset = chunk->offset;
	if (event->type == TRACE_MARK) {
		taken += trace_text_slots(event->size);
		if (taken > events_left(chunk) || !fill(cursor, chunk, taken))
			return 0;
		memcpy(cursor->text, &chunk->events[chunk->at + 1], event->size);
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
	chunk->offset += taken * EVENT_SIZE;
	if (taken && events_left(chunk) && fill(cursor, chunk, 1)) {
		heap_raise_first(&cursor->open_extents, chunk->events[chunk->at].time);
	} else {
		heap_remove_first(&cursor->open_extents);
		free(chunk);
	}
	return taken && !cursor->failed;
}

bool cursor_next(struct cursor *cursor)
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

void cursor_close(struct cursor *cursor)
{
	while (cursor->open_extents.count)
		free(cursor->open_extents.entries[--cursor->open_extents.count].item);
	free(cursor->open_extents.entries);
}
