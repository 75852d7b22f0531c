/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Merges a file's blocks. Only those that overlap in time are open at once, a window of each. */
#include "cli/trace/cursor.h"

#include <stdlib.h>
#include <string.h>

#include "cli/output.h"
#include "cli/trace/load.h"

#define WINDOW_EVENTS 256
#define EVENT_SIZE sizeof(struct fi_weft_event)
/* Far more ticks than two processors' counters differ by. */
#define TICKS_SLACK (UINT64_C(1) << 32)

struct window {
	const struct extent *extent;
	uint64_t offset; /* of events[at] */
	size_t at;
	size_t count;
	struct fi_weft_event events[];
};

static size_t events_left(const struct window *window)
{
	return (window->extent->end - window->offset) / EVENT_SIZE;
}

/* Has "needed" events ready, which the extent holds. */
static bool fill(struct cursor *cursor, struct window *window, size_t needed)
{
	if (window->at + needed <= window->count)
		return true;
	window->at = 0;
	window->count = min_size(events_left(window), WINDOW_EVENTS);
	cursor->failed = !process_read(cursor->process, window->offset, window->events,
				       window->count * EVENT_SIZE);
	return !cursor->failed;
}

static void open_due_extents(struct cursor *cursor)
{
	struct heap *heap = &cursor->open_extents;

	for (; cursor->next_extent < cursor->process->extent_count; cursor->next_extent++) {
		const struct extent *extent = &cursor->process->extents[cursor->next_extent];

		if (heap->count && extent->first >= heap->entries[0].key)
			break;

		size_t bytes = min_size(extent->end - extent->offset, WINDOW_EVENTS * EVENT_SIZE);
		struct window *window = allocate(1, sizeof(*window) + bytes);

		window->extent = extent;
		window->offset = extent->offset;
		heap_add(heap, extent->first, cursor->next_extent, window);
	}
}

static bool extent_is_reused(struct process *process, const struct extent *extent)
{
	uint64_t first;

	return process_read(process, extent->offset, &first, sizeof(first)) &&
	       first != extent->first;
}

static const char *find_damage(const struct process *process, const struct window *window)
{
	const struct fi_weft_event *event = &window->events[window->at];
	uint64_t start = process->header.start.ticks;
	uint64_t written = window->extent->written;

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
	     (process->has_end && trace_text_slots(event->size) >= events_left(window))))
		return "a mark of an impossible length";
	return NULL;
}

/* Returns how many events' places it took, or 0 if the rest of the window is of no use. */
static size_t take(struct cursor *cursor, struct window *window)
{
	struct process *process = cursor->process;

	if (!fill(cursor, window, 1))
		return 0;

	const char *damage = find_damage(process, window);

	if (damage) {
		/* A running process may have used the block again since we saw its header. */
		if (process->has_end || !(process->header.flags & TRACE_FLAG_FLIGHT) ||
		    !extent_is_reused(process, window->extent))
			cursor->failed = !process_corrupt(process, window->offset, damage);
		return 0;
	}

	uint64_t earlier = cursor->event.time;
	struct fi_weft_event *event = &cursor->event;
	size_t taken = 1;

	*event = window->events[window->at];
	event->time = max_size(event->time, earlier);
	event->type = process->types[event->type];
	cursor->offset = window->offset;
	if (event->type == TRACE_MARK) {
		taken += trace_text_slots(event->size);
		if (taken > events_left(window) || !fill(cursor, window, taken))
			return 0;
		memcpy(cursor->text, &window->events[window->at + 1], event->size);
		cursor->text[event->size] = '\0';
		event->text = cursor->text;
	}
	return taken;
}

static bool take_earliest(struct cursor *cursor)
{
	struct window *window = cursor->open_extents.entries[0].item;
	size_t taken = take(cursor, window);

	window->at += taken;
	window->offset += taken * EVENT_SIZE;
	if (taken && events_left(window) && fill(cursor, window, 1)) {
		heap_raise_first(&cursor->open_extents, window->events[window->at].time);
	} else {
		heap_remove_first(&cursor->open_extents);
		free(window);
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
