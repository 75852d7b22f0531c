/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* A counter's slow paths: errors, sleepers and triggers. */
#include "core/counter.h"

int counter_open(struct counter *counter, bool descriptor, struct waker *set)
{
	/* With wake_at 0, the first change signals a descriptor. */
	*counter = (struct counter){.due_at = COUNTER_NEVER};

	int error = waker_open(&counter->waker, descriptor, set);

	if (!error)
		lock_open(&counter->lock);
	return error;
}

void counter_close(struct counter *counter)
{
	waker_close(&counter->waker);
	lock_close(&counter->lock);
}

static void set_alarm(struct counter *counter)
{
	counter->alarm = min_size(counter->wake_at, counter->due_at);
}

void counter_announce(struct counter *counter, uint64_t reached)
{
	lock_assert_held(&counter->lock);
	if (reached >= counter->wake_at) {
		counter->wake_at = COUNTER_NEVER;
		waker_wake(&counter->waker);
	}
	if (reached >= counter->due_at && counter->task) {
		task_schedule(counter->task, 0);
		counter->due_at = COUNTER_NEVER;
		counter->task = NULL;
	}
	set_alarm(counter);
}

static void change(struct counter *counter, _Atomic uint64_t *count, bool add, uint64_t amount)
{
	lock_acquire(&counter->lock);
	store_release(count, (add ? load_relaxed(count) : 0) + amount);
	store_relaxed(&counter->resets, load_relaxed(&counter->resets) + !add);
	counter_announce(counter, COUNTER_NEVER);
	lock_release(&counter->lock);
}

void counter_set(struct counter *counter, uint64_t value)
{
	change(counter, &counter->value, false, value);
}

void counter_add_error(struct counter *counter, uint64_t amount)
{
	change(counter, &counter->errors, true, amount);
}

void counter_set_error(struct counter *counter, uint64_t errors)
{
	change(counter, &counter->errors, false, errors);
}

void counter_arm(struct counter *counter, uint64_t threshold, bool descriptor)
{
	lock_acquire(&counter->lock);
	counter->wake_at = min_size(counter->wake_at, threshold);
	set_alarm(counter);
	if (descriptor)
		waker_arm_descriptor(&counter->waker);
	lock_release(&counter->lock);
}

void counter_watch(struct counter *counter, uint64_t threshold, struct task *task)
{
	lock_acquire(&counter->lock);
	counter->due_at = task ? threshold : COUNTER_NEVER;
	counter->task = task;
	set_alarm(counter);
	lock_release(&counter->lock);
}
