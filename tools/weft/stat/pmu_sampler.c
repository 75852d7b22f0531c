/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Samples an event on one CPU, and keeps account of how well that went. */
#include "weft/stat/pmu_sampler.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <time.h>
#include <unistd.h>

/* Half of what an ordinary user may lock for each CPU. */
#define RING_SIZE (256 * KIB)

struct counter_reading {
	uint64_t value;
	uint64_t running;
};

struct record {
	struct perf_event_header header;
	union {
		struct {
			uint32_t process;
			uint32_t thread;
			uint64_t time;
			uint64_t counter;
			struct counter_reading reading;
		} sample;
		struct {
			uint64_t id;
			uint64_t count;
		} lost;
	};
};

static int open_event(struct pmu_sampler *sampler, const struct pmu_target *target,
		      struct pmu_failure *failure)
{
	struct perf_event_attr attributes = {
		.sample_period = sampler->period,
		.sample_type = PERF_SAMPLE_TID | PERF_SAMPLE_TIME | PERF_SAMPLE_STREAM_ID |
			       PERF_SAMPLE_READ,
		.read_format = PERF_FORMAT_TOTAL_TIME_RUNNING,
		.use_clockid = 1,
		.clockid = CLOCK_MONOTONIC,
	};
	int fd = pmu_event_open(sampler->event, target, -1, &attributes, failure);

	if (fd != -EINVAL)
		return fd;
	/* Before Linux 6.12, an event that new threads inherit has no count in its samples. */
	sampler->countless = true;
	attributes.sample_type &= ~(uint64_t)PERF_SAMPLE_READ;
	return pmu_event_open(sampler->event, target, -1, &attributes, failure);
}

static bool attach_ring(struct pmu_sampler *sampler, int fd)
{
	size_t page = (size_t)getpagesize();

	if (sampler->ring)
		return !ioctl(fd, PERF_EVENT_IOC_SET_OUTPUT, sampler->fds[0]);
	for (size_t size = RING_SIZE; size >= page; size /= 2) {
		void *ring = mmap(NULL, page + size, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);

		if (ring != MAP_FAILED) {
			sampler->ring = ring;
			sampler->ring_size = page + size;
			return true;
		}
	}
	return false;
}

int pmu_sampler_add(struct pmu_sampler *sampler, const struct pmu_target *target,
		    struct pmu_failure *failure)
{
	int *fds = reallocarray(sampler->fds, sampler->count + 1, sizeof(*fds));

	if (!fds)
		return pmu_fail(failure, -ENOMEM, "out of memory");
	sampler->fds = fds;

	int fd = open_event(sampler, target, failure);

	if (fd < 0)
		return fd;
	if (!attach_ring(sampler, fd)) {
		int error = errno;

		close(fd);
		return pmu_fail(failure, -error,
				"cannot map a ring for the samples: %s; raise "
				"kernel.perf_event_mlock_kb or the memlock limit (ulimit -l)",
				strerror(error));
	}
	fds[sampler->count++] = fd;
	return 0;
}

static void control(const struct pmu_sampler *sampler, unsigned long request)
{
	for (size_t i = 0; i < sampler->count; i++)
		ioctl(sampler->fds[i], request, 0);
}

void pmu_sampler_start(const struct pmu_sampler *sampler)
{
	control(sampler, PERF_EVENT_IOC_ENABLE);
}

void pmu_sampler_stop(const struct pmu_sampler *sampler)
{
	control(sampler, PERF_EVENT_IOC_DISABLE);
}

static void forget_counts(struct pmu_sampler *sampler)
{
	hash_for_each (&sampler->counts, slot)
		free(slot->value);
	hash_clear(&sampler->counts);
}

static void measure_skid(struct pmu_sampler *sampler, uint64_t counter, uint64_t value)
{
	uint64_t *previous = hash_find(&sampler->counts, counter);

	if (!previous) {
		previous = hash_reserve(&sampler->counts) ? malloc(sizeof(*previous)) : NULL;
		if (!previous)
			return;
		hash_set(&sampler->counts, counter, previous);
	} else if (value > *previous + sampler->period + sampler->skid) {
		sampler->skid = value - *previous - sampler->period;
	}
	*previous = value;
}

static void take_record(struct pmu_sampler *sampler, const struct record *record)
{
	switch (record->header.type) {
	case PERF_RECORD_SAMPLE:
		sampler->seen++;
		pmu_timeline_mark(&sampler->timeline, record->sample.time);
		if (!sampler->countless)
			measure_skid(sampler, record->sample.counter, record->sample.reading.value);
		break;
	case PERF_RECORD_LOST:
		sampler->lost += record->lost.count;
		forget_counts(sampler); /* a gap is not skid */
		break;
	case PERF_RECORD_THROTTLE:
		sampler->throttled++;
		forget_counts(sampler);
		break;
	default:
		break;
	}
}

static void copy_from_ring(const struct perf_event_mmap_page *ring, uint64_t position, void *to,
			   size_t length)
{
	const char *data = (const char *)ring + ring->data_offset;
	size_t offset = position % ring->data_size;
	size_t first = min_size(length, ring->data_size - offset);

	memcpy(to, data + offset, first);
	memcpy((char *)to + first, data, length - first);
}

void pmu_sampler_drain(struct pmu_sampler *sampler)
{
	struct perf_event_mmap_page *ring = sampler->ring;

	if (!ring)
		return;

	/* Pairs with the kernel's barrier between writing a record and moving the head. */
	uint64_t head = __atomic_load_n(&ring->data_head, __ATOMIC_ACQUIRE);

	for (uint64_t tail = ring->data_tail; tail < head;) {
		struct record record = {0};

		copy_from_ring(ring, tail, &record.header, sizeof(record.header));
		copy_from_ring(ring, tail, &record, min_size(record.header.size, sizeof(record)));
		take_record(sampler, &record);
		tail += max_size(record.header.size, sizeof(record.header));
	}
	__atomic_store_n(&ring->data_tail, head, __ATOMIC_RELEASE);
}

uint64_t pmu_sampler_expected(const struct pmu_sampler *sampler, uint64_t *running)
{
	uint64_t expected = 0;

	*running = 0;
	for (size_t i = 0; i < sampler->count; i++) {
		struct counter_reading reading;

		if (read(sampler->fds[i], &reading, sizeof(reading)) == sizeof(reading)) {
			expected += reading.value / sampler->period;
			*running += reading.running;
		}
	}
	return expected;
}

void pmu_sampler_close(struct pmu_sampler *sampler)
{
	if (sampler->ring)
		munmap(sampler->ring, sampler->ring_size);
	while (sampler->count)
		close(sampler->fds[--sampler->count]);
	free(sampler->fds);
	forget_counts(sampler);
}
