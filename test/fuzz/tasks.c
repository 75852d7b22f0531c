/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Stands in for the service thread and for randomness, so that an input always does the same. */
#include "base/random.h"
#include "subject.h"

static struct list tasks = LIST_INITIALIZER(tasks);

int task_start(struct task *task, int fd, void (*run)(struct task *task, bool readable))
{
	*task = (struct task){.run = run, .fd = fd};
	list_append(&tasks, &task->node);
	return 0;
}

void task_stop(struct task *task)
{
	if (task->run)
		list_detach(&task->node);
}

void task_schedule(struct task *task, uint64_t deadline)
{
}

void task_postpone(struct task *task, uint64_t deadline)
{
}

void tasks_run(void)
{
	list_for_each (&tasks, struct task, task, node)
		if (task->fd >= 0)
			task->run(task, true);
}

uint64_t random_draw(void)
{
	return 0x80;
}
