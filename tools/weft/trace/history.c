/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* The latest spans are exact. Older ones merge, and keep only their weightiest cause. */
#include "weft/trace/history.h"

#include <string.h>

static double length(const struct span *span)
{
	return (double)(span->end - span->start);
}

static struct span merge(const struct span *a, const struct span *b)
{
	struct span merged = {.start = a->start, .end = b->end};
	double first = length(a) * a->cause_share;
	double second = length(b) * b->cause_share;
	double own =
		length(a) * a->own_share + (double)(b->start - a->end) + length(b) * b->own_share;
	double caused = a->cause == b->cause ? first + second : first > second ? first : second;

	merged.cause = first > second ? a->cause : b->cause;
	merged.cause_share = (float)(caused / length(&merged));
	merged.own_share = own < length(&merged) ? (float)(own / length(&merged)) : 1;
	return merged;
}

static void make_room(struct history *history)
{
	const size_t pairs = HISTORY_SPANS / 4;
	struct span *spans = history->spans;

	for (size_t i = 0; i < pairs; i++)
		spans[i] = merge(&spans[2 * i], &spans[2 * i + 1]);
	history->count -= pairs;
	memmove(spans + pairs, spans + 2 * pairs, (history->count - pairs) * sizeof(*spans));
}

void history_add(struct history *history, struct span span)
{
	if (span.end <= span.start)
		return;
	if (history->count == HISTORY_SPANS)
		make_room(history);
	history->spans[history->count++] = span;
}

void history_visit(const struct history *history, uint64_t start, uint64_t end, span_visitor *visit,
		   void *argument)
{
	size_t at = history->count;

	while (at && history->spans[at - 1].end > start)
		at--;
	while (start < end) {
		struct span piece = {start, end, .own_share = 1};

		if (at < history->count && history->spans[at].start <= start)
			piece = history->spans[at++];
		else if (at < history->count)
			piece.end = history->spans[at].start;
		piece.start = start;
		start = piece.end = min_size(piece.end, end);
		visit(&piece, argument);
	}
}
