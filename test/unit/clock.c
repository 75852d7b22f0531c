/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Tests of base/clock. */
#include "unit.h"

Test(clock, turns_time_outs_into_deadlines)
{
	uint64_t before = clock_now();
	uint64_t deadline = clock_deadline(INT32_MAX);

	cr_assert_geq(deadline, before + INT32_MAX * MILLISECOND);
	cr_assert_leq(deadline, clock_now() + INT32_MAX * MILLISECOND);
	cr_assert_eq(clock_deadline(-1), CLOCK_NEVER);
}

Test(clock, splits_seconds_from_nanoseconds)
{
	struct timespec time = clock_timespec(5 * SECOND - 1);

	cr_assert(time.tv_sec == 4 && time.tv_nsec == 999999999);
}
