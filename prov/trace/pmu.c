/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* The counters of FI_WEFT_PMU, for a thread that reads its own. */
#include "trace/pmu.h"

#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "base/log.h"
#include "trace/pmu_group.h"

struct pmu_thread {
	struct pmu_group group;
	/* Where the kernel says how to read each counter directly; NULL where it cannot be. */
	struct perf_event_mmap_page *pages[PMU_EVENTS_MAX];
	pid_t process; /* a forked child has none of the pages */
	struct pmu_reading latest;
};

static struct pmu_event selected[PMU_EVENTS_MAX];
static size_t selected_count;

size_t pmu_select(const char *events)
{
	struct pmu_failure failure;
	size_t length;

	selected_count = 0;
	for (const char *name; (name = pmu_list_next(&events, &length));) {
		if (selected_count == PMU_EVENTS_MAX) {
			log_alert("FI_WEFT_PMU: a trace holds at most %d events; leaving out '%s'",
				  PMU_EVENTS_MAX, name);
			break;
		}
		if (pmu_event_find(&selected[selected_count], name, length, &failure))
			log_alert("FI_WEFT_PMU: %s", failure.text);
		else
			selected_count++;
	}
	return selected_count;
}

const char *pmu_name(size_t index)
{
	return selected[index].name;
}

static void map_pages(struct pmu_thread *thread)
{
	for (size_t i = 0; i < thread->group.count && !pmu_event_is_software(&selected[i]); i++) {
		void *page = mmap(NULL, (size_t)getpagesize(), PROT_READ, MAP_SHARED,
				  thread->group.fds[i], 0);

		thread->pages[i] = page == MAP_FAILED ? NULL : page;
	}
}

struct pmu_thread *pmu_thread_open(void)
{
	static atomic_bool alerted;
	struct pmu_thread *thread = selected_count ? calloc(1, sizeof(*thread)) : NULL;
	struct pmu_failure failure;

	if (!thread)
		return NULL;
	if (pmu_group_open(&thread->group, selected, selected_count,
			   &(struct pmu_target){.cpu = -1}, false, &failure)) {
		if (!atomic_exchange(&alerted, true))
			log_alert("FI_WEFT_PMU: %s", failure.text);
		free(thread);
		return NULL;
	}
	thread->process = getpid();
	map_pages(thread);
	pmu_group_start(&thread->group);
	return thread;
}

/* The kernel changes the page only while this thread is interrupted, and then changes "lock". */
static bool read_directly(const volatile struct perf_event_mmap_page *page, uint64_t *value)
{
#ifdef __x86_64__
	while (page) {
		uint32_t sequence = page->lock;
		uint32_t index = page->index;

		if (!page->cap_user_rdpmc || !index)
			return false;

		/* The counter is a signed number of pmc_width bits. */
		unsigned int unused = (64U - page->pmc_width) % 64;
		uint32_t low;
		uint32_t high;

		__asm__ volatile("rdpmc" : "=a"(low), "=d"(high) : "c"(index - 1) : "memory");

		int64_t count = (int64_t)(((uint64_t)high << 32 | low) << unused) >> unused;

		*value = (uint64_t)page->offset + (uint64_t)count;
		if (page->lock == sequence)
			return true;
	}
#endif
	return false;
}

void pmu_thread_read(struct pmu_thread *thread, uint64_t values[PMU_EVENTS_MAX])
{
	size_t count = thread->group.count;
	size_t direct = 0;

	while (direct < count &&
	       read_directly(thread->pages[direct], &thread->latest.values[direct]))
		direct++;
	/* If this fails the totals stand still, which is better than falling. */
	if (direct < count)
		pmu_group_read(&thread->group, &thread->latest);
	memcpy(values, thread->latest.values, count * sizeof(*values));
}

void pmu_thread_close(struct pmu_thread *thread)
{
	if (!thread)
		return;
	for (size_t i = 0; i < thread->group.count; i++)
		if (thread->pages[i] && thread->process == getpid())
			munmap(thread->pages[i], (size_t)getpagesize());
	pmu_group_close(&thread->group);
	free(thread);
}
