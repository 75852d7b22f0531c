/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Draws from the kernel, or from the clock where that is refused. */
#include "base/random.h"

#include <sys/random.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/hash.h"

uint64_t random_draw(void)
{
	uint64_t value = 0;

	if (getrandom(&value, sizeof(value), GRND_NONBLOCK) != sizeof(value))
		value = hash_mix(clock_now()) ^ hash_mix((uint64_t)gettid());
	return value ? value : 1;
}
