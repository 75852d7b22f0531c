/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Opens the two endpoints, and runs a workload's batches in turn with batches of idle polls. */
#include "counted.h"

#include <sys/syscall.h>
#include <sys/timerfd.h>
#include <unistd.h>

struct tester testers[2];
struct fid_mr *regions[2];

static atomic_bool timers_stopped;

/*
 * Under callgrind, milliseconds pass between two calls. A provider's timers would wake its threads
 * to step in, as they never do at full speed, and so take the locks' fast paths away.
 */
__attribute__((visibility("default"))) int
timerfd_settime(int ufd, int flags, const struct itimerspec *utmr, struct itimerspec *otmr)
{
	static const struct itimerspec never;

	return (int)syscall(SYS_timerfd_settime, ufd, flags, timers_stopped ? &never : utmr, otmr);
}

OPAQUE void counted_poll(struct tester *tester)
{
	tester_poll(tester);
}

/* Says how many operations the profile holds, and how many polls that found none. */
OPAQUE static void end_batch(unsigned int operations, unsigned int idle_polls)
{
	print(stdout, "%u %u\n", operations, idle_polls);
}

static bool run_batches(const struct workload *workload)
{
	unsigned int idle_polls;

	for (size_t i = 0; i < workload->warm_ups; i++) {
		if (!workload->run_batch(true, &idle_polls))
			return false;
		timers_stopped = workload->stops_timers;
	}
	end_batch(0, 0);
	for (size_t i = 0; i < workload->batches; i++) {
		if (!workload->run_batch(false, &idle_polls))
			return false;
		end_batch(workload->operations, idle_polls);
		for (size_t poll = 0; poll < workload->operations; poll++)
			counted_poll(&testers[0]);
		end_batch(0, workload->operations);
	}
	return true;
}

int run_workload(const struct workload *workload, int count, char **arguments)
{
	struct tester_name names[2];
	struct fi_info *info;

	if (count < 2 || count > 3)
		return fail("give a provider and, if it needs one, the local address");

	struct tester_wish wish = {.provider = arguments[1],
				   .address = arguments[2],
				   .capabilities = workload->capabilities};
	bool good = tester_check(&testers[0], tester_find(&wish, &info), "find the provider");

	if (!good)
		return STATUS_FAILURE;
	/* Callgrind is so slow that a progress thread would step in, and its work would not count.
	 */
	info->domain_attr->data_progress = FI_PROGRESS_MANUAL;
	for (size_t i = 0; good && i < 2; i++) {
		good = tester_open(&testers[i], info, NULL) &&
		       tester_name(&testers[i], &names[i]) &&
		       tester_register(&testers[i], workload->memory[i].bytes,
				       workload->memory[i].length, workload->memory[i].access,
				       &regions[i]);
		testers[i].companion = &testers[!i];
	}
	good = good && tester_aim(&testers[0], &names[1]) && tester_aim(&testers[1], &names[0]) &&
	       run_batches(workload);
	timers_stopped = false;
	for (size_t i = 0; i < 2; i++) {
		if (regions[i])
			fi_close(&regions[i]->fid);
		tester_close(&testers[i]);
	}
	fi_freeinfo(info);
	return good ? STATUS_SUCCESS : STATUS_FAILURE;
}
