/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* The page watcher. */
#include "memory/watch.h"

#include <criterion/criterion.h>
#include <errno.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <linux/userfaultfd.h>
#include <pthread.h>
#include <sched.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/shm.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "memory/mapping.h"
#include "memory/probe.h"
#include "memory/watched.h"

#define PAGES 4

static size_t page;
static char *pages;

static char *map_pages(void *address, int flags)
{
	char *mapped =
		mmap(address, PAGES * page, PROT_READ | PROT_WRITE, flags | MAP_ANONYMOUS, -1, 0);

	cr_assert_neq(mapped, MAP_FAILED);
	return memset(mapped, 1, PAGES * page);
}

static void set_up(void)
{
	alarm(600);
	page = (size_t)getpagesize();
	pages = map_pages(NULL, MAP_PRIVATE);
}

static void tear_down(void)
{
	watch_shutdown();
	service_stop();
}

TestSuite(watch, .init = set_up, .fini = tear_down);

static struct watch *watch_pages(size_t first, size_t count)
{
	static bool works;
	struct watch *watch =
		watch_start(range_of(pages + first * page, count * page), WATCH_FOR_PEERS);

	if (!watch && !works)
		cr_skip_test("this kernel, or its sandbox, offers no userfaultfd");
	works = true;
	cr_assert(watch && !watch_is_stale(watch));
	return watch;
}

static void assert_stale(struct watch *watch)
{
	cr_assert(watch_is_stale(watch));
	watch_stop(watch);
}

Test(watch, sees_each_way_of_replacing_pages)
{
	struct watch *watch = watch_pages(0, PAGES);
	uint64_t generation = watch_generation;

	madvise(pages + page, page, MADV_DONTNEED);
	cr_assert_neq(watch_generation, generation);
	assert_stale(watch);

	watch = watch_pages(0, PAGES);
	map_pages(pages, MAP_PRIVATE | MAP_FIXED);
	assert_stale(watch);

	watch = watch_pages(0, PAGES);
	pages = mremap(pages, PAGES * page, PAGES * page, MREMAP_MAYMOVE | MREMAP_FIXED,
		       map_pages(NULL, MAP_PRIVATE));
	assert_stale(watch);

	watch = watch_pages(0, PAGES);
	munmap(pages + page, page);
	assert_stale(watch);
}

static void attach_segment(void)
{
	int segment = shmget(IPC_PRIVATE, page, 0600);

	cr_assert_eq(shmat(segment, pages + page, SHM_REMAP), pages + page);
	shmctl(segment, IPC_RMID, NULL);
}

Test(watch, sees_a_segment_that_gives_no_event_even_when_that_has_gone_again)
{
	struct watch *first = watch_pages(0, PAGES);
	struct watch *second = watch_pages(1, 1);

	attach_segment();
	assert_stale(first);
	cr_assert_neq(mmap(pages + page, page, PROT_READ | PROT_WRITE,
			   MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED, -1, 0),
		      MAP_FAILED);
	watch_stop(watch_pages(1, 1));
	assert_stale(second);
}

Test(watch, the_beacon_moves_for_good_only_when_pages_that_peers_use_change)
{
	struct watch *watch = watch_pages(0, 2);
	_Atomic uint64_t *beacon = watch_beacon();
	uint64_t value = watch_settle();

	madvise(pages + 2 * page, page, MADV_DONTNEED);
	cr_assert_eq(watch_settle(), value);
	cr_assert_eq(*beacon, value);
	madvise(pages + page, 2 * page, MADV_DONTNEED);
	cr_assert_neq(*beacon, value);
	cr_assert_neq(watch_settle(), value);
	cr_assert(range_covers(range_of(pages + page, page), watch_changes(watch)));
	assert_stale(watch);
}

Test(watch, a_window_widens_over_resident_pages_that_are_not_being_discarded)
{
	struct range all = range_of(pages, PAGES * page);
	struct range second = range_of(pages + page, page);

	watch_stop(watch_pages(0, 1));
	cr_assert(range_covers(probe_resident(second, all), all));
	madvise(pages + 3 * page, page, MADV_DONTNEED);
	cr_assert_eq(range_length(probe_resident(second, all)), 3 * page);
	pages[3 * page] = 1;
	cr_assert_eq(range_length(watch_avoid_discards(second, all)), 3 * page);
}

Test(watch, does_not_take_another_userfaultfds_mapping_for_its_own)
{
	char *other = map_pages(NULL, MAP_SHARED);

	watch_stop(watch_pages(0, 1));
	map_pages(pages, MAP_PRIVATE | MAP_FIXED);

	int faults = (int)syscall(SYS_userfaultfd, UFFD_USER_MODE_ONLY);

	cr_assert_eq(ioctl(faults, UFFDIO_API, &(struct uffdio_api){.api = UFFD_API}), 0);
	for (int i = 0; i < 2; i++) {
		struct range range = range_of(i ? other : pages, PAGES * page);
		struct uffdio_register request = {.range = {range.start, range_length(range)},
						  .mode = UFFDIO_REGISTER_MODE_MISSING};

		cr_assert_eq(ioctl(faults, UFFDIO_REGISTER, &request), 0);
		cr_assert_null(watch_start(range, WATCH_MAPPING));
	}
	close(faults);
}

Test(watch, sees_private_huge_pages_in_any_part)
{
	const size_t size = 2 * MIB;
	const int flags = MAP_PRIVATE | MAP_ANONYMOUS | MAP_HUGETLB;

	watch_stop(watch_pages(0, 1));
	pages = mmap(NULL, size, PROT_READ | PROT_WRITE, flags, -1, 0);
	if (pages == MAP_FAILED)
		cr_skip_test("no huge pages are set aside");

	struct watch *all = watch_pages(0, size / page);
	struct watch *part = watch_pages(1, 1);

	cr_assert_eq(madvise(pages, size, MADV_DONTNEED), 0);
	assert_stale(all);
	assert_stale(part);
}

Test(watch, splits_no_mapping)
{
	struct mapping before, after;

	cr_assert(mapping_find((uintptr_t)pages, &before));

	struct watch *watch = watch_pages(1, 1);

	cr_assert(mapping_find((uintptr_t)pages + page, &after));
	cr_assert(range_covers(after.range, range_of(pages, PAGES * page)));
	watch_stop(watch);
}

Test(watch, keeps_only_so_many_mappings_from_merging)
{
	const size_t count = WATCHED_MAX + 10;
	char *many = mmap(NULL, 2 * count * page, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	struct watch *watch = NULL;
	size_t watched = 0;

	if (!mapping_find_is_quick())
		cr_skip_test("this kernel takes too long to find so many mappings");
	watch_stop(watch_pages(0, 1));
	for (size_t i = 0; i < count; i++) {
		mprotect(many + 2 * i * page, page, PROT_READ);
		watch = watch_start(range_of(many + 2 * i * page, page), WATCH_PAGES);
		watched += !!watch;
		watch_stop(watch);
	}
	cr_assert_eq(watched, WATCHED_MAX - 1);
	munmap(many, 2 * count * page);
	map_pages(pages, MAP_PRIVATE | MAP_FIXED);
	for (size_t i = 0; i < WATCHED_MAX && !watch; i++)
		watch = watch_start(range_of(pages, page), WATCH_PAGES);
	cr_assert_not_null(watch);
	watch_stop(watch);
}

Test(watch, ranges_overlap_and_stop_separately)
{
	struct watch *all = watch_pages(0, PAGES);
	struct watch *second = watch_pages(1, 1);
	struct watch *third = watch_pages(2, 1);

	watch_stop(all);
	madvise(pages, page, MADV_DONTNEED);
	cr_assert(!watch_is_stale(second));
	madvise(pages + page, page, MADV_DONTNEED);
	assert_stale(second);
	cr_assert(!watch_is_stale(third));
	watch_stop(third);
}

static atomic_bool task_ran;

static void note_run(struct task *task, bool readable)
{
	task_ran = true;
}

Test(watch, schedules_its_listeners)
{
	static struct task task;
	struct watch_listener listener;

	cr_assert_eq(task_start(&task, -1, note_run), 0);

	struct watch *watch = watch_pages(0, 1);

	watch_listen(&listener, &task);
	munmap(pages, page);
	while (!task_ran)
		usleep(1000);
	assert_stale(watch);
	watch_unlisten(&listener);
	task_stop(&task);
}

static void *replace_pages(void *unused)
{
	return mmap(pages, page, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED, -1, 0);
}

Test(watch, is_stale_as_soon_as_another_thread_can_see_the_new_pages)
{
	if (THREAD_SANITIZER)
		cr_skip_test("it races with mmap() on purpose");
	for (int round = 0; round < 100; round++) {
		struct watch *watch = watch_pages(0, 1);
		pthread_t thread;

		cr_assert_eq(pthread_create(&thread, NULL, replace_pages, NULL), 0);
		while (*(volatile char *)pages)
			sched_yield();
		assert_stale(watch);
		pthread_join(thread, NULL);
		map_pages(pages, MAP_PRIVATE | MAP_FIXED);
	}
}

static bool sees_all(const void *address, size_t length)
{
	struct watch *watch = watch_start(range_of(address, length), WATCH_PAGES);

	watch_stop(watch);
	return watch;
}

static enum mapping_kind kind_at(const void *address)
{
	struct mapping mapping;

	cr_assert(mapping_find((uintptr_t)address, &mapping));
	cr_assert(mapping.writable && range_covers(mapping.range, range_of(address, page)));
	return mapping.kind;
}

static void check_vouching(void)
{
	int file = memfd_create("watch", 0);
	char *shared = map_pages(NULL, MAP_SHARED);

	cr_assert_eq(ftruncate(file, (off_t)page), 0);
	cr_assert(sees_all(pages, PAGES * page));
	cr_assert_eq(kind_at(shared), MAPPING_SHARED);
	watch_stop(watch_start(range_of(shared, page), WATCH_PRESENCE));
	cr_assert(!sees_all(shared, page));
	cr_assert_eq(mmap(pages + page, page, PROT_WRITE, MAP_PRIVATE | MAP_FIXED, file, 0),
		     pages + page);
	pages[page] = 1;
	cr_assert_eq(kind_at(pages + page), MAPPING_FILE);
	cr_assert(sees_all(pages, page));
	cr_assert(!sees_all(pages, page + 1));
	cr_assert(sees_all(pages + 2 * page, 2 * page));
	cr_assert(!sees_all(NULL, page));
	close(file);
}

Test(watch, vouches_only_for_private_anonymous_pages)
{
	watch_stop(watch_pages(0, 1));
	check_vouching();
}

Test(watch, vouches_likewise_on_a_kernel_that_only_lists_its_mappings)
{
	struct sock_filter no_query[] = {
		BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
		BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_ioctl, 0, 4),
		BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, args[1])),
		BPF_STMT(BPF_ALU | BPF_AND | BPF_K, 0xffff),
		BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, 'f' << 8 | 17, 0, 1),
		BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ERRNO | ENOTTY),
		BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW)};
	struct sock_fprog program = {ARRAY_SIZE(no_query), no_query};

	if (prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) ||
	    prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &program))
		cr_skip_test("this kernel has no seccomp filters");
	cr_assert(!mapping_find_is_quick());
	watch_stop(watch_pages(0, 1));
	check_vouching();
}
