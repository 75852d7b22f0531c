/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Tests of base/service. */
#include "base/service.h"

#include <errno.h>
#include <pthread.h>
#include <sys/eventfd.h>

#include "unit.h"

#define FAR_AWAY (86400 * SECOND)

struct job {
	struct task task;
	atomic_int runs;
	atomic_int reads;
	_Atomic uint64_t ran_at;
	atomic_bool held; /* it does not return while this is set */
	atomic_bool inside;
	atomic_int repeats;
	bool stops_itself;
};

static struct job jobs[2];

static void run(struct task *task, bool readable)
{
	struct job *job = container_of(task, struct job, task);
	eventfd_t count;

	job->inside = true;
	job->ran_at = clock_now();
	job->reads += readable && !eventfd_read(task->fd, &count);
	while (job->held)
		usleep(500);
	if (job->stops_itself)
		task_stop(task);
	if (job->runs < job->repeats)
		task_schedule(task, 0);
	job->inside = false;
	job->runs++;
}

/* When this returns, whatever was due or readable before has run. */
static void settle(void)
{
	static struct job marker;

	cr_assert_eq(task_start(&marker.task, -1, run), 0);
	for (int i = 0; i < 2; i++) {
		int before = marker.runs;

		task_schedule(&marker.task, clock_now());
		wait_until(marker.runs > before);
	}
	task_stop(&marker.task);
}

TestSuite(service, .fini = service_stop);

Test(service, runs_a_task_once_at_its_earliest_deadline)
{
	uint64_t deadline = clock_now() + 20 * MILLISECOND;

	for (int i = 0; i < 2; i++) {
		cr_assert_eq(task_start(&jobs[i].task, -1, run), 0);
		task_schedule(&jobs[i].task, deadline + FAR_AWAY);
	}
	task_schedule(&jobs[0].task, deadline);
	task_schedule(&jobs[0].task, deadline + FAR_AWAY);
	wait_until(jobs[0].runs);
	settle();
	cr_assert(jobs[0].ran_at >= deadline && jobs[0].runs == 1 && !jobs[1].runs);
}

Test(service, postpones_only_a_run_that_is_scheduled_and_keeps_the_others_on_time)
{
	uint64_t soon = clock_now() + 200 * MILLISECOND;

	for (int i = 0; i < 2; i++)
		cr_assert_eq(task_start(&jobs[i].task, -1, run), 0);
	task_postpone(&jobs[0].task, 0);
	settle();
	task_schedule(&jobs[0].task, soon);
	task_schedule(&jobs[1].task, soon + MILLISECOND);
	task_postpone(&jobs[0].task, soon + FAR_AWAY);
	if (clock_now() >= soon)
		cr_skip_test("the machine stalled until the task was due");
	wait_until(jobs[1].runs);
	settle();
	cr_assert_not(jobs[0].runs);
}

Test(service, a_task_may_schedule_itself)
{
	jobs[0].repeats = 20;
	cr_assert_eq(task_start(&jobs[0].task, -1, run), 0);
	task_schedule(&jobs[0].task, 0);
	wait_until(jobs[0].runs == 21);
}

Test(service, watches_a_descriptor_until_the_task_stops)
{
	jobs[1].stops_itself = true;
	for (int i = 0; i < 2; i++) {
		struct job *job = &jobs[i];
		int fd = eventfd(1, EFD_NONBLOCK);

		cr_assert_eq(task_start(&job->task, fd, run), 0);
		wait_until(job->runs);
		if (!job->stops_itself)
			task_stop(&job->task);
		eventfd_write(fd, 1);
		task_schedule(&job->task, 0);
		settle();
		cr_assert(job->runs == 1 && job->reads == 1);
	}
}

static void *let_go(void *job)
{
	usleep(20000);
	((struct job *)job)->held = false;
	return NULL;
}

Test(service, stopping_waits_for_a_running_task)
{
	pthread_t thread;

	jobs[0].held = true;
	cr_assert_eq(task_start(&jobs[0].task, -1, run), 0);
	task_schedule(&jobs[0].task, 0);
	wait_until(jobs[0].inside);
	cr_assert_eq(pthread_create(&thread, NULL, let_go, &jobs[0]), 0);
	task_stop(&jobs[0].task);
	cr_assert_eq(jobs[0].runs, 1);
	pthread_join(thread, NULL);
}

Test(service, refuses_a_closed_descriptor_and_starts_again_after_a_stop)
{
	capture_begin();

	int error = task_start(&jobs[0].task, INT32_MAX, run);

	capture_end();
	cr_assert_eq(error, -EBADF);
	service_stop();
	settle();
}

static bool serves_only_its_own_tasks(void)
{
	task_schedule(&jobs[0].task, 0);
	if (task_start(&jobs[1].task, -1, run))
		return false;
	task_schedule(&jobs[1].task, 0);
	for (uint64_t limit = clock_now() + 300 * SECOND; !jobs[1].runs && clock_now() < limit;)
		usleep(500);
	service_stop();
	return jobs[1].runs && !jobs[0].runs;
}

Test(service, a_forked_child_gets_a_thread_of_its_own)
{
	if (THREAD_SANITIZER)
		cr_skip_test("ThreadSanitizer allows no thread after a fork of several");
	cr_assert_eq(task_start(&jobs[0].task, -1, run), 0);
	settle();
	cr_assert(holds_in_child(serves_only_its_own_tasks));
	task_schedule(&jobs[0].task, 0);
	wait_until(jobs[0].runs);
}
