/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * Two endpoints of one thread, for callgrind to count. Only the functions named counted_* are
 * counted, and each call of end_batch() ends a profile.
 */
#pragma once

#include "weft/output.h"
#include "weft/tester.h"

#define OPAQUE __attribute__((noinline, used))

struct workload {
	uint64_t capabilities;
	struct {
		void *bytes;
		size_t length;
		uint64_t access;
	} memory[2];
	bool stops_timers; /* after the first batch */
	unsigned int warm_ups;
	unsigned int batches;
	unsigned int operations; /* in a batch */
	bool (*run_batch)(bool connecting, unsigned int *idle_polls);
};

extern struct tester testers[2];
/* Of the workload's memory. NULL where the provider needs none. */
extern struct fid_mr *regions[2];

void counted_poll(struct tester *tester);
/* Takes a provider and perhaps an address from the arguments. Returns the exit status. */
int run_workload(const struct workload *workload, int count, char **arguments);
