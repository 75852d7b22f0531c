/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Whose work a process's recent time went to, in bounded memory. */
#pragma once

#include "weft/trace/model.h"

#define HISTORY_SPANS 64

/* What the two shares leave of it is nobody's: a message's transit, or the lack of a processor. */
struct span {
	uint64_t start;
	uint64_t end;
	const struct process *cause; /* whose work it waited for, directly or through others */
	float cause_share;
	float own_share;
};

/* The time between its spans is the process's own work. All zeros is an empty one. */
struct history {
	size_t count;
	struct span spans[HISTORY_SPANS];
};

typedef void span_visitor(const struct span *span, void *argument);

static inline uint64_t history_end(const struct history *history)
{
	return history->count ? history->spans[history->count - 1].end : 0;
}

/* The span begins at history_end() or later. */
void history_add(struct history *history, struct span span);
/* Visits spans that cover that time exactly, in order. */
void history_visit(const struct history *history, uint64_t start, uint64_t end, span_visitor *visit,
		   void *argument);
