/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Events that count at the same times and are read at once. */
#include "trace/pmu_group.h"

#include <errno.h>
#include <string.h>
#include <sys/ioctl.h>
#include <unistd.h>

/* Times that differ by less than one part in this many were only read at different moments. */
#define SCALE_TOLERANCE 1000
#define READ_ATTEMPTS 100

int pmu_group_open(struct pmu_group *group, const struct pmu_event *events, size_t count,
		   const struct pmu_target *target, bool pinned, struct pmu_failure *failure)
{
	for (group->count = 0; group->count < count; group->count++) {
		int leader = group->count ? group->fds[0] : -1;
		struct perf_event_attr attributes = {
			.read_format = PERF_FORMAT_GROUP | PERF_FORMAT_TOTAL_TIME_ENABLED |
				       PERF_FORMAT_TOTAL_TIME_RUNNING,
			.pinned = pinned && leader < 0,
		};
		int fd =
			pmu_event_open(&events[group->count], target, leader, &attributes, failure);

		if (fd < 0) {
			pmu_group_close(group);
			return fd;
		}
		group->fds[group->count] = fd;
	}
	return 0;
}

int pmu_group_open_presence(struct pmu_group *group, const struct pmu_target *target,
			    struct pmu_failure *failure)
{
	static const struct pmu_event nothing = {
		.name = "time",
		.encoding = {PERF_TYPE_SOFTWARE, {PERF_COUNT_SW_DUMMY}, .user = true},
	};

	return pmu_group_open(group, &nothing, 1, target, false, failure);
}

void pmu_group_start(const struct pmu_group *group)
{
	if (group->count)
		ioctl(group->fds[0], PERF_EVENT_IOC_ENABLE, 0);
}

void pmu_group_stop(const struct pmu_group *group)
{
	if (group->count)
		ioctl(group->fds[0], PERF_EVENT_IOC_DISABLE, 0);
}

int pmu_group_read(const struct pmu_group *group, struct pmu_reading *reading)
{
	struct {
		uint64_t count;
		struct pmu_reading reading;
	} answer = {0};
	ssize_t length;

	/* The kernel refuses while a thread that inherited the group is half started or ended. */
	for (int attempt = 1; (length = read(group->fds[0], &answer, sizeof(answer))) < 0 &&
			      errno == ECHILD && attempt < READ_ATTEMPTS;
	     attempt++)
		usleep(1000);
	if (length <= 0)
		return length ? -errno : -EBUSY;
	*reading = answer.reading;
	return 0;
}

void pmu_group_close(struct pmu_group *group)
{
	while (group->count)
		close(group->fds[--group->count]);
}

bool pmu_multiplexed(uint64_t enabled, uint64_t running)
{
	return running && running < enabled - enabled / SCALE_TOLERANCE;
}

uint64_t pmu_scale(uint64_t value, uint64_t enabled, uint64_t running)
{
	if (!pmu_multiplexed(enabled, running))
		return value;

	unsigned __int128 estimate = (unsigned __int128)value * enabled / running;

	return estimate > UINT64_MAX ? UINT64_MAX : (uint64_t)estimate;
}
