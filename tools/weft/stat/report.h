/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* A survey's readings as rows, and the two ways to write them. */
#pragma once

#include <stdio.h>

#include "weft/stat/survey.h"

#define REPORT_SLICES 40

struct row {
	int cpu; /* -1 in the total */
	/* With --per-thread, NULL stands for what threads did before they were seen. */
	const struct thread *thread;
	struct tally *tallies; /* for each group */
};

struct sampling_row {
	int cpu;
	const struct pmu_sampler *sampler;
	uint64_t expected;
	double rate; /* samples for each second in which the event ran */
	char map[REPORT_SLICES + 1];
};

struct report {
	const struct plan *plan;
	uint64_t elapsed;
	bool last;
	bool deltas;
	struct row *rows; /* the total is the last */
	size_t row_count;
	struct sampling_row *sampling;
	size_t sampling_count;
};

/* Start with "last" and "deltas" set, and the rest zero. */
void report_open(struct report *report, const struct survey *survey);
void report_close(struct report *report);
void report_write_text(const struct report *report, FILE *file);
void report_write_json(const struct report *report, FILE *file);

static inline uint64_t tally_delta(const struct tally *tally, size_t event)
{
	return tally->now.values[event] -
	       min_size(tally->reported[event], tally->now.values[event]);
}

/* False if the group should have counted and never got a counter. */
static inline bool tally_counted(const struct tally *tally)
{
	return tally->now.running || !tally->now.enabled;
}

static inline bool tally_scaled(const struct tally *tally)
{
	return pmu_multiplexed(tally->now.enabled, tally->now.running);
}
