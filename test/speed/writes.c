/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * Writes 8 bytes at a time under FI_MORE, between two endpoints of one thread, for callgrind to
 * count as it counts path.c. Only the initiator's calls are counted.
 */
#include <sched.h>

#include <rdma/fi_rma.h>

#include "weft/output.h"
#include "weft/tester.h"

#define BATCHES 5
#define WINDOWS 8
#define WARM_UP 4
#define WINDOW 16
#define OPAQUE __attribute__((noinline, used))

static struct tester testers[2];
static struct tester *const initiator = &testers[0];
static struct fid_mr *regions[2];
static uint64_t words[2][WINDOW];

OPAQUE static void counted_post(const struct fi_msg_rma *message, uint64_t flags)
{
	ssize_t result;

	/* Only until the two are connected. */
	while ((result = fi_writemsg(initiator->endpoint, message, flags)) == -FI_EAGAIN)
		tester_idle(initiator);
	tester_check(initiator, result, "write");
}

OPAQUE static void counted_poll(void)
{
	tester_poll(initiator);
}

OPAQUE static void end_batch(unsigned int writes, unsigned int idle_polls)
{
	print(stdout, "%u %u\n", writes, idle_polls);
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

static bool run_batch(unsigned int *idle_polls)
{
	*idle_polls = 0;
	for (size_t window = 0; window < WINDOWS; window++) {
		post_window();
		while (initiator->completed != initiator->posted && !initiator->failed) {
			uint64_t before = initiator->completed;

			sched_yield();
			tester_poll(&testers[1]);
			counted_poll();
			*idle_polls += initiator->completed == before;
		}
	}
	return !initiator->failed && (!memcmp(words[0], words[1], sizeof(words[0])) ||
				      refuse("the writes arrived with the wrong contents"));
}

static bool run_batches(void)
{
	unsigned int idle_polls;

	for (size_t i = 0; i < WARM_UP; i++)
		if (!run_batch(&idle_polls))
			return false;
	end_batch(0, 0);
	for (size_t i = 0; i < BATCHES; i++) {
		if (!run_batch(&idle_polls))
			return false;
		end_batch(WINDOWS * WINDOW, idle_polls);
		for (idle_polls = 0; idle_polls < WINDOWS * WINDOW; idle_polls++)
			counted_poll();
		end_batch(0, idle_polls);
	}
	return true;
}

int main(int count, char **arguments)
{
	static const uint64_t access[] = {FI_WRITE, FI_REMOTE_WRITE};
	struct tester_name name;
	struct fi_info *info;

	if (count != 3)
		return fail("give a provider and the local address");

	struct tester_wish wish = {
		.provider = arguments[1], .address = arguments[2], .capabilities = FI_RMA};
	bool good = tester_check(initiator, tester_find(&wish, &info), "find the provider");

	if (!good)
		return STATUS_FAILURE;
	info->domain_attr->data_progress = FI_PROGRESS_MANUAL;
	for (size_t i = 0; good && i < 2; i++)
		good = tester_open(&testers[i], info, NULL) &&
		       tester_register(&testers[i], words[i], sizeof(words[i]), access[i],
				       &regions[i]);
	initiator->companion = &testers[1];
	testers[1].companion = initiator;
	good = good && tester_name(&testers[1], &name) && tester_aim(initiator, &name) &&
	       tester_name(initiator, &name) && tester_aim(&testers[1], &name) && run_batches();
	for (size_t i = 0; i < 2; i++) {
		if (regions[i])
			fi_close(&regions[i]->fid);
		tester_close(&testers[i]);
	}
	fi_freeinfo(info);
	return good ? STATUS_SUCCESS : STATUS_FAILURE;
}
