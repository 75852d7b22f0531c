/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Chooses the trace's clock and relates it to the system's. */
#include "trace/ticks.h"

#include <string.h>

#include "base/path.h"

#define SAMPLE_TRIES 3

bool ticks_from_processor;
static double ticks_per_nanosecond = 1;

/* The kernel keeps time by the processors' counter only if it is steady and in step. */
void ticks_choose(void)
{
	char source[32];

	path_read_line("/sys/devices/system/clocksource/clocksource0/current_clocksource", source,
		       sizeof(source));
	ticks_from_processor = (!strcmp(source, "tsc") || !strcmp(source, "arch_sys_counter")) &&
			       ticks_read_processor();
}

void ticks_calibrate(struct ticks_sample earlier)
{
	struct ticks_sample now = ticks_sample();

	if (now.ticks > earlier.ticks && now.monotonic > earlier.monotonic)
		ticks_per_nanosecond = (double)(now.ticks - earlier.ticks) /
				       (double)(now.monotonic - earlier.monotonic);
}

uint64_t ticks_of(uint64_t nanoseconds)
{
	return (uint64_t)((double)nanoseconds * ticks_per_nanosecond);
}

uint64_t ticks_nanoseconds(uint64_t ticks)
{
	return (uint64_t)((double)ticks / ticks_per_nanosecond);
}

uint64_t ticks_stamp(void)
{
	static _Atomic uint64_t latest;
	uint64_t now = ticks_now();

	if (ticks_from_processor)
		return now;
	for (uint64_t seen = latest;;)
		if (atomic_compare_exchange_weak(&latest, &seen, max_size(now, seen + 1)))
			return max_size(now, seen + 1);
}

/* The quickest of a few tries is one that nothing interrupted. */
struct ticks_sample ticks_sample(void)
{
	struct ticks_sample best = {0};
	uint64_t shortest = UINT64_MAX;

	for (int i = 0; i < SAMPLE_TRIES; i++) {
		uint64_t before = ticks_now();
		uint64_t monotonic = clock_now();
		uint64_t took = ticks_now() - before;

		if (took <= shortest) {
			shortest = took;
			best = (struct ticks_sample){before + took / 2, monotonic};
		}
	}
	return best;
}
