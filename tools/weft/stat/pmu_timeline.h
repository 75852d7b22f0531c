/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* The times at which a CPU gave samples. */
#pragma once

#include "base/compiler.h"

#define PMU_TIMELINE_BINS 4096

/* When there were samples. The bins double in width whenever time outgrows them. */
struct pmu_timeline {
	uint64_t start;
	unsigned int shift; /* a bin is 2^shift nanoseconds wide */
	bool bins[PMU_TIMELINE_BINS];
};

void pmu_timeline_mark(struct pmu_timeline *timeline, uint64_t time);
/* Writes '#' for each slice of the time until "end" that had samples, '.' for others, and a NUL. */
void pmu_timeline_draw(const struct pmu_timeline *timeline, uint64_t end, size_t slices, char *map);
