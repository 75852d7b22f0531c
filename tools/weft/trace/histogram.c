/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Buckets of equal relative width. */
#include "weft/trace/histogram.h"

#include <string.h>

static unsigned int significant_bits(uint64_t value)
{
	return value ? 64 - (unsigned int)__builtin_clzll(value) : 0;
}

void histogram_add(struct histogram *histogram, uint64_t value)
{
	size_t shift = significant_bits(value / HISTOGRAM_STEPS / 2);
	size_t at = shift * HISTOGRAM_STEPS + (value >> shift);

	histogram->count++;
	histogram->sum += (double)value;
	histogram->buckets[at].count++;
	histogram->buckets[at].largest = max_size(histogram->buckets[at].largest, value);
}

uint64_t histogram_percentile(const struct histogram *histogram, unsigned int percent)
{
	uint64_t wanted = max_size((histogram->count * percent + 99) / 100, 1);

	for (size_t i = 0; i < HISTOGRAM_BUCKETS; i++) {
		if (histogram->buckets[i].count >= wanted)
			return histogram->buckets[i].largest;
		wanted -= histogram->buckets[i].count;
	}
	return 0;
}

void histogram_octaves(const struct histogram *histogram, uint64_t counts[HISTOGRAM_OCTAVES])
{
	memset(counts, 0, HISTOGRAM_OCTAVES * sizeof(*counts));
	for (size_t i = 0; i < HISTOGRAM_BUCKETS; i++)
		counts[significant_bits(histogram->buckets[i].largest)] +=
			histogram->buckets[i].count;
}
