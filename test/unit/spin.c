/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* When blocking calls go to sleep, on a virtual clock. */
#include "base/spin.h"

#include "unit.h"

#define WAITS 10000

/* Returns how long a wait for news at that time spins. */
static uint64_t spin_for(struct spin *spin, uint64_t start, uint64_t news)
{
	uint64_t now = start;

	spin_begin(spin, now);
	while (now < news && spin_goes_on(spin, now))
		now += MICROSECOND;
	return now - start;
}

Test(spin, peers_that_are_slow_to_wake_do_not_sleep_in_every_round_trip)
{
	struct spin sides[2] = {0};
	uint64_t now = 0;
	bool asleep = true;
	int sleeps = 0;

	/* One side has just sent, and waits while the other wakes, if it must, and answers. */
	for (int i = 0; i < WAITS; i++) {
		uint64_t wait = asleep ? 2 * MILLISECOND : MICROSECOND;

		asleep = spin_for(&sides[i % 2], now, now + wait) < wait;
		sleeps += asleep;
		now += wait;
	}
	cr_assert_leq(sleeps, 2 * SPINS_PER_LONG_SPIN);
}

Test(spin, rare_news_costs_at_most_twice_the_short_spins)
{
	struct spin spin = {0};
	uint64_t spent = 0;

	for (uint64_t now = 0; now < WAITS * SECOND; now += SECOND)
		spent += spin_for(&spin, now, now + SECOND);
	cr_assert_leq(spent, SPIN_TIME * 2 * WAITS);
}
