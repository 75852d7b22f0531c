/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Passes 8-byte tagged messages to and fro. */
#include <sched.h>

#include "counted.h"

#define MESSAGES 256

static void *descriptors[2];
static uint64_t received[2];

OPAQUE static void counted_post(size_t to, uint64_t value)
{
	tester_receive(&testers[to], &received[to], sizeof(value), descriptors[to], 1);
	tester_send(&testers[!to], &value, sizeof(value), NULL, 1);
}

/* Until the first messages have arrived, the sender too may have to make progress. */
static bool run_batch(bool connecting, unsigned int *idle_polls)
{
	for (size_t i = 0; i < 2; i++)
		descriptors[i] = regions[i] ? fi_mr_desc(regions[i]) : NULL;
	*idle_polls = 0;
	for (unsigned int i = 1; i <= MESSAGES; i++) {
		struct tester *receiver = &testers[i % 2];

		counted_post(i % 2, i);
		for (counted_poll(receiver); receiver->completed != receiver->posted;
		     counted_poll(receiver), ++*idle_polls) {
			if (testers[0].failed || testers[1].failed)
				return false;
			if (connecting)
				tester_poll(&testers[!(i % 2)]);
			sched_yield();
		}
		if (received[i % 2] != i)
			return refuse("message %u arrived with the wrong contents", i);
	}
	return true;
}

int main(int count, char **arguments)
{
	static const struct workload workload = {
		.memory = {{&received[0], sizeof(*received), FI_RECV},
			   {&received[1], sizeof(*received), FI_RECV}},
		.warm_ups = 8,
		.batches = 9,
		.operations = MESSAGES,
		.run_batch = run_batch};

	return run_workload(&workload, count, arguments);
}
