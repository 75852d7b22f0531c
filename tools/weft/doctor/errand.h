/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * Runs a check in a process of its own. libfabric reads its environment only once in a process,
 * and a check that hangs or crashes must be a finding like any other.
 */
#pragma once

#include "base/compiler.h"

struct errand {
	bool (*run)(void *state);
	void *state; /* copied to the process, and back */
	size_t state_size;
	uint64_t timeout;
	char said[1024]; /* its standard error, on one line */
};

bool errand_run(struct errand *errand);
