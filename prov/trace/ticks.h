/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* The cheapest clock that all of a host's processors agree on. A trace's reader calibrates it. */
#pragma once

#include "base/clock.h"
#include "base/compiler.h"

/* Two clocks read at one moment. */
struct ticks_sample {
	uint64_t ticks;
	uint64_t monotonic;
};

/* Otherwise a tick is a nanosecond of CLOCK_MONOTONIC. */
extern bool ticks_from_processor __attribute__((visibility("hidden")));

/* The processor may read it before a load that shows another thread's later event. */
ALWAYS_INLINE uint64_t ticks_read_early(void)
{
	uint64_t ticks = 0;

#if defined(__x86_64__)
	ticks = __builtin_ia32_rdtsc();
#elif defined(__aarch64__)
	__asm__ volatile("mrs %0, cntvct_el0" : "=r"(ticks));
#endif
	return ticks;
}

ALWAYS_INLINE uint64_t ticks_read_processor(void)
{
	cpu_finish_instructions();
	return ticks_read_early();
}

static inline uint64_t ticks_now(void)
{
	return ticks_from_processor ? ticks_read_processor() : clock_now();
}

/* For an event. The system's clock may be coarse, so its readings are made to differ. */
uint64_t ticks_stamp(void);
void ticks_choose(void);
/* Measures their rate since an earlier sample, for the next two. */
void ticks_calibrate(struct ticks_sample earlier);
uint64_t ticks_of(uint64_t nanoseconds);
uint64_t ticks_nanoseconds(uint64_t ticks);
struct ticks_sample ticks_sample(void);
