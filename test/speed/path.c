/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * Passes 8-byte tagged messages between two endpoints of one thread, for callgrind to count. Only
 * the functions named counted_* are counted, and each call of end_batch() ends a profile.
 */
#include <sched.h>

#include "weft/output.h"
#include "weft/tester.h"

#define BATCHES 9
#define MESSAGES 256
#define WARM_UP 8
#define OPAQUE __attribute__((noinline, used))

static struct tester testers[2];
static void *descriptors[2];
static uint64_t received[2];

OPAQUE static void counted_post(size_t to, uint64_t value)
{
	tester_receive(&testers[to], &received[to], sizeof(value), descriptors[to], 1);
	tester_send(&testers[!to], &value, sizeof(value), NULL, 1);
}

OPAQUE static void counted_poll(struct tester *tester)
{
	tester_poll(tester);
}

/* Says how many messages the profile holds, and how many polls that found none. */
OPAQUE static void end_batch(unsigned int messages, unsigned int idle_polls)
{
	print(stdout, "%u %u\n", messages, idle_polls);
}

/* Until the first messages have arrived, the sender too may have to make progress. */
static bool run_batch(bool connecting, unsigned int *idle_polls)
{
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

static bool run_batches(void)
{
	unsigned int idle_polls;

	for (size_t i = 0; i < WARM_UP; i++)
		if (!run_batch(true, &idle_polls))
			return false;
	end_batch(0, 0);
	for (size_t i = 0; i < BATCHES; i++) {
		if (!run_batch(false, &idle_polls))
			return false;
		end_batch(MESSAGES, idle_polls);
		for (size_t poll = 0; poll < MESSAGES; poll++)
			counted_poll(&testers[0]);
		end_batch(0, MESSAGES);
	}
	return true;
}

int main(int count, char **arguments)
{
	struct fid_mr *regions[2] = {0};
	struct tester_name names[2];
	struct fi_info *info;

	if (count < 2 || count > 3)
		return fail("give a provider and, if it needs one, the local address");

	struct tester_wish wish = {.provider = arguments[1], .address = arguments[2]};
	bool good = tester_check(&testers[0], tester_find(&wish, &info), "find the provider");

	if (!good)
		return STATUS_FAILURE;
	/* Callgrind is so slow that a progress thread would step in, and its work would not count.
	 */
	info->domain_attr->data_progress = FI_PROGRESS_MANUAL;
	for (size_t i = 0; good && i < 2; i++) {
		good = tester_open(&testers[i], info, NULL) &&
		       tester_name(&testers[i], &names[i]) &&
		       tester_register(&testers[i], &received[i], sizeof(received[i]), FI_RECV,
				       &regions[i]);
		descriptors[i] = regions[i] ? fi_mr_desc(regions[i]) : NULL;
		testers[i].companion = &testers[!i];
	}
	good = good && tester_aim(&testers[0], &names[1]) && tester_aim(&testers[1], &names[0]) &&
	       run_batches();
	for (size_t i = 0; i < 2; i++) {
		if (regions[i])
			fi_close(&regions[i]->fid);
		tester_close(&testers[i]);
	}
	fi_freeinfo(info);
	return good ? STATUS_SUCCESS : STATUS_FAILURE;
}
