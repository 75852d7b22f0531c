/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Tests of base/random. */
#include "base/random.h"

#include <sys/mman.h>

#include "unit.h"

static uint64_t *shared;

static bool draw_into_shared(void)
{
	*shared = random_draw();
	return *shared;
}

Test(random, a_child_does_not_repeat_its_parent)
{
	uint64_t first = random_draw();

	shared = mmap(NULL, sizeof(*shared), PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1,
		      0);
	cr_assert(shared != MAP_FAILED && holds_in_child(draw_into_shared));

	uint64_t second = random_draw();

	cr_assert(first != second && *shared != first && *shared != second);
}
