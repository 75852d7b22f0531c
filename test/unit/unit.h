/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* What the unit tests share. */
#pragma once

#include <criterion/criterion.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/hash.h"

/* A repeatable sequence: the state starts as the seed. */
static inline uint64_t draw(uint64_t *state, uint64_t bound)
{
	*state += UINT64_C(0x9e3779b97f4a7c15);
	return hash_mix(*state) % bound;
}

/* The limit only keeps a broken test from hanging. */
#define wait_until(condition)                                                         \
	for (uint64_t limit_ = clock_now() + 300 * SECOND; !(condition); usleep(500)) \
	cr_assert(clock_now() < limit_, "waited in vain for %s", #condition)

/* Between these two, standard error goes to a buffer, which lasts until the next capture. */
void capture_begin(void);
const char *capture_end(void);
/* Runs the function in a forked child, and returns its result. */
bool holds_in_child(bool (*check)(void));
