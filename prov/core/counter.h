/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* A count of successes and one of errors. Reading takes no lock. */
#pragma once

#include "base/lock.h"
#include "base/service.h"
#include "core/waker.h"

#define COUNTER_NEVER UINT64_MAX

struct counter {
	_Atomic uint64_t value;
	uint64_t alarm; /* the lesser of wake_at and due_at */
	struct lock lock;
	_Atomic uint64_t errors;
	_Atomic uint64_t resets; /* how often either count has been set */
	uint64_t wake_at;
	uint64_t due_at;
	struct task *task;
	struct waker waker;
};

/* The last two arguments are waker_open()'s. */
int counter_open(struct counter *counter, bool descriptor, struct waker *set);
void counter_close(struct counter *counter);
/* With the lock held: tells those whose thresholds the value has reached. */
void counter_announce(struct counter *counter, uint64_t reached);
void counter_set(struct counter *counter, uint64_t value);
void counter_add_error(struct counter *counter, uint64_t amount);
void counter_set_error(struct counter *counter, uint64_t errors);
/*
 * Makes the waker fire when the value reaches the threshold, or at any change but an addition to
 * the value. Look at the counts once more afterwards.
 */
void counter_arm(struct counter *counter, uint64_t threshold, bool descriptor);
/* The same for a task, which is scheduled once. It replaces any other; NULL watches nothing. */
void counter_watch(struct counter *counter, uint64_t threshold, struct task *task);

ALWAYS_INLINE void counter_add(struct counter *counter, uint64_t amount)
{
	lock_acquire(&counter->lock);

	uint64_t value = load_relaxed(&counter->value) + amount;

	store_release(&counter->value, value);
	if (unlikely(value >= counter->alarm))
		counter_announce(counter, value);
	lock_release(&counter->lock);
}

/* These pair with the writers' releases, so that what was counted is visible. */
static inline uint64_t counter_value(struct counter *counter)
{
	return load_acquire(&counter->value);
}

static inline uint64_t counter_errors(struct counter *counter)
{
	return load_acquire(&counter->errors);
}
