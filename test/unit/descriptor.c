/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Tests of base/descriptor. */
#include "base/descriptor.h"

#include <errno.h>
#include <fcntl.h>

#include "unit.h"

static int ends[2];

static bool can_write(void)
{
	return write(ends[1], "", 1) == 1;
}

static bool is_replaced(void)
{
	return !can_write() && fcntl(ends[1], F_GETFD) == FD_CLOEXEC;
}

Test(descriptor, a_child_keeps_the_number_but_not_the_file)
{
	cr_assert_eq(pipe(ends), 0);
	cr_assert_eq(descriptor_mark_private(ends[1]), ends[1]);
	cr_assert(holds_in_child(is_replaced));
	cr_assert(can_write());
	descriptor_unmark_private(ends[1]);
	cr_assert(holds_in_child(can_write));
}

Test(descriptor, closing_frees_the_number_for_an_ordinary_file)
{
	cr_assert_eq(pipe(ends), 0);

	int copy = dup(ends[1]);

	descriptor_close(descriptor_mark_private(ends[1]));
	cr_assert_eq(fcntl(ends[1], F_GETFD), -1);
	cr_assert_eq(dup2(copy, ends[1]), ends[1]);
	cr_assert(holds_in_child(can_write));
}

Test(descriptor, a_failure_passes_through)
{
	errno = EMFILE;
	descriptor_close(descriptor_mark_private(-1));
	cr_assert_eq(errno, EMFILE);
}
