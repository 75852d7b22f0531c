/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* The page watcher. */
#include "memory/watch.h"

#include <criterion/criterion.h>
#include <errno.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <pthread.h>
#include <sched.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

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

static struct watch *watch_pages(size_t first, size_t count, struct task *task)
{
	static bool works;
	struct watch *watch = watch_start(pages + first * page, count * page, task);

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
	struct watch *watch = watch_pages(0, PAGES, NULL);
	uint64_t generation = watch_generation;

	madvise(pages + page, page, MADV_DONTNEED);
	cr_assert_neq(watch_generation, generation);
	assert_stale(watch);

	watch = watch_pages(0, PAGES, NULL);
	map_pages(pages, MAP_PRIVATE | MAP_FIXED);
	assert_stale(watch);

	watch = watch_pages(0, PAGES, NULL);
	pages = mremap(pages, PAGES * page, PAGES * page, MREMAP_MAYMOVE | MREMAP_FIXED,
		       map_pages(NULL, MAP_PRIVATE));
	assert_stale(watch);

	watch = watch_pages(0, PAGES, NULL);
	munmap(pages, page);
	assert_stale(watch);
}

Test(watch, ranges_overlap_and_stop_separately)
{
	struct watch *all = watch_pages(0, PAGES, NULL);
	struct watch *second = watch_pages(1, 1, NULL);
	struct watch *third = watch_pages(2, 1, NULL);

	watch_stop(all);

	uint64_t generation = watch_generation;

	madvise(pages, page, MADV_DONTNEED);
	cr_assert_eq(watch_generation, generation);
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

Test(watch, schedules_its_task)
{
	static struct task task;

	cr_assert_eq(task_start(&task, -1, note_run), 0);

	struct watch *watch = watch_pages(0, 1, &task);

	munmap(pages, page);
	while (!task_ran)
		usleep(1000);
	assert_stale(watch);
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
		struct watch *watch = watch_pages(0, 1, NULL);
		pthread_t thread;

		cr_assert_eq(pthread_create(&thread, NULL, replace_pages, NULL), 0);
		while (*(volatile char *)pages)
			sched_yield();
		assert_stale(watch);
		pthread_join(thread, NULL);
		map_pages(pages, MAP_PRIVATE | MAP_FIXED);
	}
}

static void check_vouching(void)
{
	int file = memfd_create("watch", 0);

	cr_assert_eq(ftruncate(file, (off_t)page), 0);
	cr_assert(watch_sees_all(pages, PAGES * page));
	cr_assert(!watch_sees_all(map_pages(NULL, MAP_SHARED), page));
	cr_assert_eq(mmap(pages + page, page, PROT_WRITE, MAP_PRIVATE | MAP_FIXED, file, 0),
		     pages + page);
	pages[page] = 1;
	cr_assert(watch_sees_all(pages, page));
	cr_assert(!watch_sees_all(pages, page + 1));
	cr_assert(watch_sees_all(pages + 2 * page, 2 * page));
	cr_assert(!watch_sees_all(NULL, page));
	close(file);
}

Test(watch, vouches_only_for_anonymous_pages)
{
	check_vouching();
}

Test(watch, vouches_likewise_on_a_kernel_that_only_lists_its_mappings)
{
	struct sock_filter no_ioctl[] = {
		BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
		BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_ioctl, 0, 1),
		BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ERRNO | ENOTTY),
		BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW)};
	struct sock_fprog program = {ARRAY_SIZE(no_ioctl), no_ioctl};

	if (prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) ||
	    prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &program))
		cr_skip_test("this kernel has no seccomp filters");
	check_vouching();
}
