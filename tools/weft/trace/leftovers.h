/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* What was still under way when a trace ended. */
#pragma once

#include "weft/trace/tag.h"
#include "weft/trace/track.h"

/* An operation that never completed, or a message that was never matched. */
struct leftover {
	const struct endpoint *endpoint;
	const struct peer *peer;
	enum operation_kind kind; /* KIND_COUNT for a message */
	struct tag tag;
	uint64_t size;
	uint64_t since;
	bool started;
};

/* Each is sorted: open endpoints first, then by process and age. */
struct leftovers {
	struct vector unfinished;
	struct vector standing; /* receives that are always posted, for whatever may come */
	struct vector unmatched;
};

/* After the replay. */
void leftovers_find(struct leftovers *leftovers, const struct trace *trace);
void leftovers_free(struct leftovers *leftovers);

const char *leftover_kind(const struct leftover *leftover);
/* Such as "receive from rank 1, tag 0x3, 64 B". The caller frees it. */
char *leftover_text(const struct leftover *leftover);
