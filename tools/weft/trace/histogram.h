/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* A distribution in fixed memory. All zeros is an empty one. */
#pragma once

#include "base/compiler.h"

#define HISTOGRAM_STEPS 32 /* buckets for each power of two */
#define HISTOGRAM_BUCKETS (60 * HISTOGRAM_STEPS)
#define HISTOGRAM_OCTAVES 65

struct histogram {
	uint64_t count;
	double sum;
	struct {
		uint64_t count;
		uint64_t largest;
	} buckets[HISTOGRAM_BUCKETS];
};

void histogram_add(struct histogram *histogram, uint64_t value);
/* A value that occurred, at most 1/32 above the true percentile. 0 if there are none. */
uint64_t histogram_percentile(const struct histogram *histogram, unsigned int percent);
/* Counts by number of significant bits: 0, 1, 2 to 3, 4 to 7, and so on. */
void histogram_octaves(const struct histogram *histogram, uint64_t counts[HISTOGRAM_OCTAVES]);
