/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* One line on standard error, which whatever is written next replaces. */
#include "weft/trace/progress.h"

#include <unistd.h>

#include "weft/output.h"

static int width;

void progress_show(const char *activity, uint64_t done, uint64_t total)
{
	if (isatty(STDERR_FILENO))
		width = fprintf(stderr, "%s: %3.0f%%\r", activity,
				100 * (double)done / (double)max_size(total, done));
}

void progress_end(void)
{
	if (width > 0)
		print(stderr, "%*s\r", width, "");
	width = 0;
}
