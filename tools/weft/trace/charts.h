/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* The report's pictures, as inline SVG. */
#pragma once

#include "weft/trace/summary.h"
#include "weft/units.h"

#define CHART_ROWS_MAX 64 /* with more processes, neighbours share a row */
#define TIMELINE_COLUMNS 120

struct timeline {
	const struct trace *trace;
	uint64_t column_ns;
	uint64_t marks;
	struct timeline_cell {
		double bytes;
		uint64_t operations;
		uint64_t troubles;    /* stalls, errors and broken connections */
		uint64_t later_marks; /* beyond those that the summary keeps */
	} cells[CHART_ROWS_MAX][TIMELINE_COLUMNS];
};

struct timeline *timeline_open(const struct trace *trace);
void timeline_add(struct timeline *timeline, const struct step *step);

void chart_timeline(FILE *file, const struct timeline *timeline, const struct summary *summary);
void chart_heat_map(FILE *file, const struct summary *summary);
void chart_histogram(FILE *file, const struct histogram *histogram,
		     struct quantity (*unit)(double value));
