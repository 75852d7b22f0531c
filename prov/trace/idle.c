/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Sorts each step, from one event or empty poll of a thread to the next. */
#include "trace/idle.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>

#include "base/path.h"
#include "base/thread.h"

#define LEAST (10 * MICROSECOND)
/* A longer step may hide a preemption that is worth a system call. */
#define SUSPECT_STEP (50 * MICROSECOND)
/* So that the delays of many short steps are not all laid to the next long one. */
#define CHECK_INTERVAL (2 * MILLISECOND)
/* A thread that spends more than this between two polls is doing something else. */
#define POLLING_STEP (500 * MICROSECOND)

uint64_t idle_least;

void idle_configure(void)
{
	idle_least = ticks_of(LEAST);
}

/* How long the thread has been runnable and not running since the last call. */
static uint64_t take_run_delay(struct idle_account *account)
{
	struct rusage usage = {0};
	uint64_t before = account->run_delay;
	int error = errno;
	char line[96];

	getrusage(RUSAGE_THREAD, &usage);

	uint64_t switches = (uint64_t)usage.ru_nvcsw + (uint64_t)usage.ru_nivcsw;

	if (switches != account->switches) {
		path_read_line("/proc/thread-self/schedstat", line, sizeof(line));
		account->run_delay = max_size(before, strtoull(strchrnul(line, ' '), NULL, 10));
	}
	account->switches = switches;
	errno = error;
	return ticks_of(account->run_delay - before);
}

static bool is_polling(const struct idle_account *account)
{
	return account->poll_at > account->event_at;
}

/* Returns when the next step begins. */
static uint64_t sort_step(struct idle_account *account, uint64_t now)
{
	uint64_t from = min_size(max_size(account->event_at, account->poll_at), now);
	uint64_t step = from ? now - from : 0;
	bool check = step >= ticks_of(SUSPECT_STEP) || now >= account->check_at;
	uint64_t delay = 0;

	if (check) {
		delay = take_run_delay(account);
		account->check_at = now + ticks_of(CHECK_INTERVAL);
		/* A preemption within those calls belongs to this step too. */
		now = ticks_now();
		step = from && now > from ? now - from : 0;
		delay = min_size(delay, step);
	}
	if (is_polling(account) && (account->asleep || step - delay < ticks_of(POLLING_STEP))) {
		account->idle += step;
		account->idle_until = now;
	} else if (delay >= idle_least) {
		account->away += step;
		account->preempted += delay;
	}
	return now;
}

static size_t report_preemption(struct idle_account *account, struct fi_weft_event *event)
{
	if (!account->preempted)
		return 0;
	*event = (struct fi_weft_event){.type = TRACE_PREEMPTED,
					.tag = ticks_nanoseconds(account->away),
					.size = ticks_nanoseconds(account->preempted)};
	account->away = account->preempted = 0;
	return 1;
}

static size_t report(struct idle_account *account, enum trace_idle_state state, uint64_t now,
		     struct fi_weft_event *events)
{
	size_t count = state != TRACE_IDLE_ENDED || account->idle >= idle_least;

	if (count)
		*events = (struct fi_weft_event){
			.type = TRACE_IDLE,
			.tag = account->idle ? ticks_nanoseconds(now - account->idle_until) : 0,
			.size = ticks_nanoseconds(account->idle),
			.number = state};
	account->idle = 0;
	return count + report_preemption(account, events + count);
}

size_t idle_note(struct idle_account *account, enum trace_idle_state state,
		 struct fi_weft_event events[IDLE_EVENTS_MAX])
{
	if (thread_is_ours()) {
		*account = (struct idle_account){.event_at = ticks_now(), .check_at = UINT64_MAX};
		return 0;
	}

	bool begins = !is_polling(account);

	/* idle_note_quickly() may have passed over the end of a very short wait. */
	if (begins)
		account->idle = 0;

	uint64_t now = sort_step(account, ticks_now());

	account->asleep = state == TRACE_IDLE_ASLEEP;
	if (state == TRACE_IDLE_ENDED) {
		account->event_at = now;
		return report(account, state, now, events);
	}
	account->poll_at = now;
	if (begins) {
		account->event_at = account->event_at ? account->event_at : now - 1;
		account->report_at = now + ticks_of(TRACE_IDLE_LONG);
		account->sleep_reported = false;
	}
	/* Ever more rarely, so that a hang does not push its cause out of a flight recording. */
	if (now >= account->report_at)
		account->report_at = now + (now - account->event_at);
	else if (account->asleep && !account->sleep_reported)
		account->sleep_reported = true;
	else
		return begins ? report_preemption(account, events) : 0;
	return report(account, state, now, events);
}
