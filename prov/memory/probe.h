/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Finds out, without a signal, whether this process's memory can be touched. */
#pragma once

#include "memory/range.h"

/* Whether all of the range can be read, or written, now. Takes a system call, and faults it in. */
bool probe_range(uintptr_t start, size_t length, bool write);
/* Widens the core, within mapped bounds that cover it, over the pages that are resident. */
struct range probe_resident(struct range core, struct range bounds);
