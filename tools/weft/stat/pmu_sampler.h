/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Samples an event on one CPU, and keeps account of how well that went. */
#pragma once

#include "base/hash.h"
#include "trace/pmu_event.h"
#include "weft/stat/pmu_timeline.h"

/* Start with the event, the period and timeline.start set, and the rest zero. */
struct pmu_sampler {
	const struct pmu_event *event;
	uint64_t period;
	struct pmu_timeline timeline;

	uint64_t seen;
	uint64_t lost;	    /* because the ring was full */
	uint64_t throttled; /* times that the kernel paused the sampling */
	/* The most by which the count between two successive samples exceeded the period. */
	uint64_t skid;
	bool countless; /* the kernel would not put counts in the samples, so skid is unknown */

	int *fds; /* one for each target; all write to the ring of the first */
	size_t count;
	struct perf_event_mmap_page *ring;
	size_t ring_size;
	struct hash counts; /* each counter's value at its latest sample */
};

/* Adds a stopped target on the sampler's CPU. Returns 0 or what pmu_event_open() does. */
int pmu_sampler_add(struct pmu_sampler *sampler, const struct pmu_target *target,
		    struct pmu_failure *failure);
void pmu_sampler_start(const struct pmu_sampler *sampler);
void pmu_sampler_stop(const struct pmu_sampler *sampler);
/* Takes what the ring holds. */
void pmu_sampler_drain(struct pmu_sampler *sampler);
/* The samples that the event's count calls for, and the nanoseconds for which it ran. */
uint64_t pmu_sampler_expected(const struct pmu_sampler *sampler, uint64_t *running);
void pmu_sampler_close(struct pmu_sampler *sampler);
