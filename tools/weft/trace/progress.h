/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Shows on a terminal how far a long pass over the events has come. */
#pragma once

#include "base/compiler.h"

#define PROGRESS_STRIDE (UINT64_C(1) << 18)

void progress_show(const char *activity, uint64_t done, uint64_t total);
/* Takes the display away. */
void progress_end(void);

static inline void progress_step(const char *activity, uint64_t done, uint64_t total)
{
	if (!(done % PROGRESS_STRIDE))
		progress_show(activity, done, total);
}
