/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Checks the limits and the permissions that weft's speed depends on. */
#include <errno.h>
#include <inttypes.h>
#include <sys/resource.h>
#include <sys/uio.h>
#include <unistd.h>

#include "base/memlock.h"
#include "base/settings.h"
#include "memory/watched.h"
#include "trace/pmu_event.h"
#include "weft/doctor/checks.h"
#include "weft/doctor/errand.h"
#include "weft/doctor/finding.h"
#include "weft/output.h"

#define USUAL_MEMLOCK (8 * MIB)
#define USUAL_DESCRIPTORS 1024

static void check_memlock(bool rdma)
{
	static const char remedy[] = "set memlock to unlimited in /etc/security/limits.conf, or "
				     "LimitMEMLOCK=infinity for the service that starts jobs";
	size_t limit = memlock_limit();
	uint64_t kib = limit / KIB;

	if (limit == SIZE_MAX)
		finding_ok("memlock", "locked memory is not limited");
	else if (!rdma)
		finding_ok("memlock", "%" PRIu64 " KiB may be locked; only RDMA needs any", kib);
	else
		finding(FINDING_WARNING, "memlock", remedy,
			"only %" PRIu64 " KiB may be locked: %s", kib,
			limit < USUAL_MEMLOCK ? "the verbs link may fail to start"
					      : "transfers that do not fit are copied");
}

void check_limits(bool rdma)
{
	struct rlimit limit = {0};

	check_memlock(rdma);
	getrlimit(RLIMIT_NOFILE, &limit);
	if (limit.rlim_cur >= USUAL_DESCRIPTORS)
		finding_ok("descriptors", "%" PRIu64 " may be open", (uint64_t)limit.rlim_cur);
	else
		finding(FINDING_WARNING, "descriptors", "raise the limit with 'ulimit -n'",
			"only %" PRIu64 " may be open, and each peer on this host takes some",
			(uint64_t)limit.rlim_cur);
}

/* Reading a parent needs the same permission as reading another rank of the job. */
static bool read_parent(void *state)
{
	static char original = 1;
	char copy;

	return process_vm_readv(getppid(), &(struct iovec){&copy, 1}, 1,
				&(struct iovec){&original, 1}, 1, 0) == 1 ||
	       refuse("%s", strerror(errno));
}

static void check_single_copy(uint64_t timeout)
{
	static const char topic[] = "single-copy";
	struct errand errand = {read_parent, &(char){0}, 1, .timeout = timeout};

	if (!settings.single_copy)
		finding(FINDING_NOTE, topic, "unset FI_WEFT_SINGLE_COPY",
			"it is turned off, so large messages within this host are copied twice");
	else if (errand_run(&errand))
		finding_ok(topic, "processes may copy straight from each other");
	else
		finding(FINDING_WARNING, topic,
			"run 'sysctl kernel.yama.ptrace_scope=0'; give a container CAP_SYS_PTRACE",
			"process_vm_readv fails (%s), so large messages within this host are "
			"copied twice",
			errand.said);
}

static void check_userfaultfd(bool rdma)
{
	int faults = watched_open_faults();

	if (faults < 0) {
		finding(rdma ? FINDING_WARNING : FINDING_NOTE, "userfaultfd",
			"use Linux 5.13 or later with CONFIG_USERFAULTFD, and let a container's "
			"seccomp policy allow the call",
			"it is not available (%s), so RDMA registrations are not cached",
			strerror(-faults));
		return;
	}
	close(faults);
	finding_ok("userfaultfd", "it is available, so registrations can be cached");
}

static void check_counters(void)
{
	struct pmu_failure failure;
	struct pmu_event event;
	int error = pmu_event_find(&event, "cycles", strlen("cycles"), &failure);

	if (error == -ENODEV)
		finding(FINDING_NOTE, "counters",
			"if this is a virtual machine, give it a virtual PMU",
			"there are no hardware counters, so 'weft stat' uses the software clocks");
	else if (error)
		finding(FINDING_NOTE, "counters", failure.text,
			"'weft stat' and FI_WEFT_PMU cannot count here");
	else if (event.narrowed)
		finding(FINDING_NOTE, "counters", "run 'sysctl kernel.perf_event_paranoid=1'",
			"hardware counters count in user space only");
	else
		finding_ok("counters", "hardware counters are available");
}

void check_permissions(bool rdma, uint64_t timeout)
{
	check_single_copy(timeout);
	check_userfaultfd(rdma);
	check_counters();
}
