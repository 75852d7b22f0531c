/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* The percentiles of a trace's summary. */
#include "weft/trace/histogram.h"
#include "unit.h"

static struct histogram histogram;

Test(histogram, a_percentile_is_at_most_a_thirty_second_too_high)
{
	for (uint64_t value = 1; value <= 100000; value++)
		histogram_add(&histogram, value);
	for (unsigned int percent = 1; percent <= 100; percent++) {
		uint64_t exact = 1000 * (uint64_t)percent;
		uint64_t found = histogram_percentile(&histogram, percent);

		cr_assert(found >= exact && found <= exact + exact / 32, "%u%%", percent);
	}
}

Test(histogram, the_extremes_have_buckets)
{
	uint64_t octaves[HISTOGRAM_OCTAVES];

	cr_assert_eq(histogram_percentile(&histogram, 50), 0);
	histogram_add(&histogram, 0);
	histogram_add(&histogram, 4096);
	histogram_add(&histogram, UINT64_MAX);
	cr_assert_eq(histogram_percentile(&histogram, 1), 0);
	cr_assert_eq(histogram_percentile(&histogram, 50), 4096);
	cr_assert_eq(histogram_percentile(&histogram, 100), UINT64_MAX);
	histogram_octaves(&histogram, octaves);
	cr_assert(octaves[0] == 1 && octaves[13] == 1 && octaves[64] == 1);
}
