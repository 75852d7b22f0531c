/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* How long a blocking call polls before it sleeps. */
#pragma once

#include <stdbool.h>

#include "base/clock.h"

/* Longer than a round trip, and about what a sleep and a wake-up cost on a quiet host. */
#define SPIN_TIME (50 * MICROSECOND)
/*
 * Where waking takes longer, two peers would each fall asleep before the other answers, again and
 * again. So one spin in this many lasts as many times as long, which at most doubles their sum.
 */
#define SPINS_PER_LONG_SPIN 64

struct spin {
	uint64_t until;
	uint64_t short_spins; /* since the last long one */
};

static inline void spin_begin(struct spin *spin, uint64_t now)
{
	spin->until = now + SPIN_TIME;
	spin->short_spins++;
}

static inline bool spin_goes_on(struct spin *spin, uint64_t now)
{
	if (now >= spin->until && spin->short_spins >= SPINS_PER_LONG_SPIN) {
		spin->until = now + SPINS_PER_LONG_SPIN * SPIN_TIME;
		spin->short_spins = 0;
	}
	return now < spin->until;
}
