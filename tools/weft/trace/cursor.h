/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Reads one process's events in the order of their times, whichever threads wrote them. */
#pragma once

#include "weft/trace/heap.h"
#include "weft/trace/model.h"

/* Start with "trace" and "process" set. */
struct cursor {
	struct trace *trace;
	struct process *process;
	bool failed; /* after a message */

	/* The event that cursor_next() found. Its time is in ticks, and its type is one of ours. */
	struct fi_weft_event event;
	uint64_t offset;
	struct endpoint *endpoint;
	struct peer *peer; /* or NULL */
	char text[FI_WEFT_MARK_MAX + 1];

	uint64_t bytes_read;
	struct fi_weft_event compound; /* the SENT or RECEIVED that "event" is a part of */
	size_t parts_left;
	size_t next_extent;
	struct heap open_extents;
};

/* False at the end, and on failure. */
bool cursor_next(struct cursor *cursor);
void cursor_close(struct cursor *cursor);
