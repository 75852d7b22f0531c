/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Finds out, without a signal, whether this process's memory can be touched. */
#pragma once

#include "base/compiler.h"

struct mapping {
	uintptr_t start;
	uintptr_t end;
	bool writable;
};

/* Whether all of the range can be read, or written, now. Takes a system call, and faults it in. */
bool probe_range(uintptr_t start, size_t length, bool write);
/* The readable mapping around an address, joined with its neighbours of the same rights. Slow. */
bool probe_mapping(uintptr_t address, struct mapping *mapping);
