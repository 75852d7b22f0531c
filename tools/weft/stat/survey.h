/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* All the meters and samplers of one run of weft stat. */
#pragma once

#include "weft/stat/meter.h"
#include "weft/stat/pmu_sampler.h"

struct meters {
	struct meter *items;
	size_t count;
};

struct survey {
	const struct plan *plan;
	struct cpus cpus;
	/* These make the totals. New threads inherit them, so nothing is missed. */
	struct meters whole;
	/* With --per-thread, one more for each thread, from when it was first seen. */
	struct meters single;
	struct pmu_sampler *samplers; /* for each CPU, or NULL */
	uint64_t started;
	uint64_t read_at;
	bool warned;
};

/* Returns false after a message. Close the survey either way. */
bool survey_open(struct survey *survey, const struct plan *plan);
/* Of a launched command's counters, only the clock: its exec starts the rest. */
void survey_start(struct survey *survey);
/* Follows threads that have started or ended. Returns whether the target is alive. */
bool survey_scan(struct survey *survey);
void survey_drain_samples(struct survey *survey);
void survey_read(struct survey *survey, bool last);
void survey_mark_reported(struct survey *survey);
void survey_close(struct survey *survey);
