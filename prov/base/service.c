/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Runs tasks from an epoll loop with one timer. */
#include "base/service.h"

#include <errno.h>
#include <sys/epoll.h>
#include <sys/timerfd.h>
#include <unistd.h>

#include "base/hash.h"
#include "base/log.h"
#include "base/thread.h"

#define TIMER_ID 0
#define EVENTS_AT_ONCE 16

static struct {
	pthread_mutex_t mutex; /* a leaf: guards the rest, and each task's deadline and node */
	pthread_cond_t task_ended;
	pthread_t thread;
	pid_t process; /* that the thread runs in; 0 before it starts */
	bool stopping;
	int epoll;
	int timer;
	uint64_t alarm; /* what the timer is set to */
	uint64_t last_id;
	struct hash tasks; /* by id, since epoll may report a task that has just stopped */
	struct list scheduled;
	struct task *running;
} service = {.mutex = PTHREAD_MUTEX_INITIALIZER, .task_ended = PTHREAD_COND_INITIALIZER};

static void set_alarm(uint64_t deadline)
{
	service.alarm = deadline;
	clock_set_timer(service.timer, deadline);
}

static uint64_t next_deadline(void)
{
	uint64_t next = CLOCK_NEVER;

	list_for_each (&service.scheduled, struct task, task, node)
		next = min_size(next, task->deadline);
	return next;
}

static void run_task(struct task *task, bool readable)
{
	service.running = task;
	pthread_mutex_unlock(&service.mutex);
	task->run(task, readable);
	pthread_mutex_lock(&service.mutex);
	service.running = NULL;
	pthread_cond_broadcast(&service.task_ended);
}

static void run_due_tasks(void)
{
	struct list due = LIST_INITIALIZER(due);
	uint64_t now = clock_now();

	list_for_each_safe (&service.scheduled, struct task, task, node) {
		if (task->deadline <= now) {
			list_remove(&task->node);
			list_append(&due, &task->node);
		}
	}
	/* An alarm in the past keeps the tasks from each setting the timer. */
	service.alarm = 0;
	while (!list_empty(&due)) {
		struct task *task = list_first(&due, struct task, node);

		list_detach(&task->node);
		task->deadline = CLOCK_NEVER;
		run_task(task, false);
	}
	set_alarm(next_deadline());
}

static void *serve(void *unused)
{
	struct epoll_event events[EVENTS_AT_ONCE];

	thread_mark_ours();
	pthread_mutex_lock(&service.mutex);
	while (!service.stopping) {
		pthread_mutex_unlock(&service.mutex);

		int count = epoll_wait(service.epoll, events, EVENTS_AT_ONCE, -1);

		pthread_mutex_lock(&service.mutex);
		for (int i = 0; i < count; i++) {
			struct task *task = hash_find(&service.tasks, events[i].data.u64);

			if (task)
				run_task(task, true);
			else if (events[i].data.u64 == TIMER_ID)
				run_due_tasks();
		}
	}
	pthread_mutex_unlock(&service.mutex);
	return NULL;
}

static int watch(int fd, uint64_t id)
{
	struct epoll_event event = {.events = EPOLLIN, .data.u64 = id};

	if (epoll_ctl(service.epoll, EPOLL_CTL_ADD, fd, &event))
		return log_errno("watch a descriptor");
	return 0;
}

static void lock_service(void)
{
	pthread_mutex_lock(&service.mutex);
}

static void unlock_service(void)
{
	pthread_mutex_unlock(&service.mutex);
}

static void close_service(void)
{
	if (service.process) {
		close(service.timer);
		close(service.epoll);
	}
	hash_clear(&service.tasks);
	service.process = 0;
	service.stopping = false;
}

/* The child has no service thread, and starts its own if it opens an endpoint. */
static void restart_in_child(void)
{
	close_service();
	service.running = NULL;
	pthread_cond_init(&service.task_ended, NULL);
	unlock_service();
}

static void register_fork_handlers(void)
{
	pthread_atfork(lock_service, unlock_service, restart_in_child);
}

static int start_service(void)
{
	service.epoll = epoll_create1(EPOLL_CLOEXEC);
	if (service.epoll < 0)
		return log_errno("create the service thread's epoll set");
	service.timer = timerfd_create(CLOCK_MONOTONIC, TFD_CLOEXEC | TFD_NONBLOCK);
	service.alarm = CLOCK_NEVER;
	list_init(&service.scheduled);

	int error =
		service.timer < 0 ? log_errno("create a timer") : watch(service.timer, TIMER_ID);

	service.process = getpid();
	if (!error)
		error = thread_start(&service.thread, "weft-service", serve, NULL);
	if (error)
		close_service();
	return error;
}

int task_start(struct task *task, int fd, void (*run)(struct task *task, bool readable))
{
	static pthread_once_t once = PTHREAD_ONCE_INIT;

	pthread_once(&once, register_fork_handlers);
	lock_service();
	*task = (struct task){
		.run = run, .fd = fd, .id = ++service.last_id, .deadline = CLOCK_NEVER};
	list_init(&task->node);

	int error = service.process ? 0 : start_service();

	if (!error && !hash_reserve(&service.tasks))
		error = log_error(-ENOMEM, "out of memory for a service task");
	if (!error && fd >= 0)
		error = watch(fd, task->id);
	if (!error)
		hash_set(&service.tasks, task->id, task);
	unlock_service();
	return error;
}

void task_stop(struct task *task)
{
	lock_service();
	if (hash_remove(&service.tasks, task->id)) {
		if (task->fd >= 0)
			epoll_ctl(service.epoll, EPOLL_CTL_DEL, task->fd, NULL);
		list_detach(&task->node);
	}
	while (service.running == task && !thread_is_ours())
		pthread_cond_wait(&service.task_ended, &service.mutex);
	unlock_service();
}

void task_schedule(struct task *task, uint64_t deadline)
{
	lock_service();
	if (hash_find(&service.tasks, task->id) && deadline < task->deadline) {
		task->deadline = deadline;
		if (list_empty(&task->node))
			list_append(&service.scheduled, &task->node);
		if (deadline < service.alarm)
			set_alarm(deadline);
	}
	unlock_service();
}

void task_postpone(struct task *task, uint64_t deadline)
{
	lock_service();
	if (hash_find(&service.tasks, task->id) && deadline > task->deadline) {
		bool first = task->deadline == service.alarm;

		task->deadline = deadline;
		if (first)
			set_alarm(next_deadline());
	}
	unlock_service();
}

void service_stop(void)
{
	lock_service();
	if (service.process) {
		service.stopping = true;
		set_alarm(0);
		unlock_service();
		pthread_join(service.thread, NULL);
		lock_service();
		close_service();
	}
	unlock_service();
}
