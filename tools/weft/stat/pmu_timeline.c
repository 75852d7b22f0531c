/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Remembers when there were samples, in a fixed number of bins. */
#include "weft/stat/pmu_timeline.h"

#include <string.h>

void pmu_timeline_mark(struct pmu_timeline *timeline, uint64_t time)
{
	uint64_t offset = time > timeline->start ? time - timeline->start : 0;
	bool *bins = timeline->bins;

	for (; offset >> timeline->shift >= PMU_TIMELINE_BINS; timeline->shift++)
		for (size_t i = 0; i < PMU_TIMELINE_BINS; i++)
			bins[i] = i < PMU_TIMELINE_BINS / 2 && (bins[2 * i] || bins[2 * i + 1]);
	bins[offset >> timeline->shift] = true;
}

void pmu_timeline_draw(const struct pmu_timeline *timeline, uint64_t end, size_t slices, char *map)
{
	uint64_t width = (end - timeline->start) / slices + 1;

	memset(map, '.', slices);
	map[slices] = 0;
	for (uint64_t i = 0; i < PMU_TIMELINE_BINS; i++)
		if (timeline->bins[i])
			map[min_size((i << timeline->shift) / width, slices - 1)] = '#';
}
