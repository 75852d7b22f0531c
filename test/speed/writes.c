/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Writes 8 bytes at a time under FI_MORE. Only the initiator's calls are counted. */
#include <unistd.h>

#include <rdma/fi_rma.h>

#include "counted.h"

#define WINDOWS 8
#define WINDOW 16
/* For the writes to finish. What an idle poll costs varies, and so cannot be taken off exactly. */
#define SETTLE_MICROSECONDS 20000

static struct tester *const initiator = &testers[0];
static uint64_t words[2][WINDOW];

OPAQUE static void counted_post(const struct fi_msg_rma *message, uint64_t flags)
{
	tester_post(initiator, "write", fi_writemsg(initiator->endpoint, message, flags));
}

static void post_window(void)
{
	void *descriptor = regions[0] ? fi_mr_desc(regions[0]) : NULL;

	for (size_t i = 0; i < WINDOW; i++) {
		words[0][i]++;
		counted_post(
			&(struct fi_msg_rma){
				.msg_iov = &(struct iovec){&words[0][i], sizeof(uint64_t)},
				.desc = &descriptor,
				.iov_count = 1,
				.addr = initiator->peer,
				.rma_iov = &(struct fi_rma_iov){(uintptr_t)&words[1][i],
								sizeof(uint64_t),
								fi_mr_key(regions[1])},
				.rma_iov_count = 1,
				.context = tester_next_context(initiator)},
			FI_COMPLETION | FI_TRANSMIT_COMPLETE | (i < WINDOW - 1 ? FI_MORE : 0));
	}
}

static bool run_batch(bool connecting, unsigned int *idle_polls)
{
	*idle_polls = 0;
	for (size_t window = 0; window < WINDOWS; window++) {
		post_window();
		while (initiator->completed != initiator->posted && !initiator->failed) {
			uint64_t before = initiator->completed;

			usleep(SETTLE_MICROSECONDS);
			tester_poll(&testers[1]);
			counted_poll(initiator);
			*idle_polls += initiator->completed == before;
		}
	}
	return !initiator->failed && (!memcmp(words[0], words[1], sizeof(words[0])) ||
				      refuse("the writes arrived with the wrong contents"));
}

int main(int count, char **arguments)
{
	static const struct workload workload = {
		.capabilities = FI_RMA,
		.memory = {{words[0], sizeof(words[0]), FI_WRITE},
			   {words[1], sizeof(words[1]), FI_REMOTE_WRITE}},
		.stops_timers = true,
		.warm_ups = 40,
		.batches = 5,
		.operations = WINDOWS * WINDOW,
		.run_batch = run_batch};

	return run_workload(&workload, count, arguments);
}
