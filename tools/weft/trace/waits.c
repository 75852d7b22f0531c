/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * A process's episode lasts from one post to the next. At its end, each stretch of waiting is laid
 * to the peer that ended it, and then to whatever that peer's history says it was doing meanwhile:
 * its own work, or waiting for another's. So the blame passes along a chain of waits to its root.
 */
#include "weft/trace/waits.h"

#include <stdlib.h>

#include "weft/output.h"
#include "weft/trace/history.h"

#define STRETCHES_MAX 16
#define RELEASES_MAX 8
/* Waits this close are one: other messages came between, and the first polls are not noted. */
#define SLACK (100 * MICROSECOND)
/* A thread that was preempted, and did less than this itself, may have been polling. */
#define WORK_LEAST (500 * MICROSECOND)

struct stretch {
	uint64_t start;
	uint64_t end;
	float own_share; /* 0 in a wait */
};

/* What a peer did that may have ended a wait. */
struct release {
	const struct process *peer;
	uint64_t time;
	bool awaited; /* otherwise it is an unexpected message, which only a probe waits for */
};

struct episode {
	struct stretch stretches[STRETCHES_MAX];
	size_t stretch_count;
	struct release releases[RELEASES_MAX];
	size_t release_count;
	uint64_t began; /* the process's trace */
	uint64_t latest;
	double spent; /* on anything but its own work */
	struct history history;
};

struct blame {
	struct waits *waits;
	struct waiter *waiter;
	const struct process *peer;
};

void waits_open(struct waits *waits, const struct trace *trace)
{
	*waits = (struct waits){.trace = trace,
				.waiters = allocate(trace->processes.count, sizeof(struct waiter))};
	vector_for_each (&trace->processes, struct process, process) {
		struct episode *episode = allocate(1, sizeof(*episode));

		episode->began =
			host_time(process->host, process->has_start ? process->header.start.ticks
								    : process->first_ticks);
		history_add(&episode->history, (struct span){.end = episode->began});
		waits->waiters[process->index] = (struct waiter){process, .episode = episode};
	}
}

static void spend(struct episode *episode, struct span span)
{
	episode->spent += (double)(span.end - span.start) * (1 - span.own_share);
	history_add(&episode->history, span);
}

static void charge(struct waiter *cause, const struct span *span, float share)
{
	uint64_t started = cause->start_up ? cause->episode->began + cause->start_up : UINT64_MAX;
	uint64_t early = min_size(span->end, started) - min_size(span->start, started);

	cause->caused += (uint64_t)((double)(span->end - span->start) * share);
	cause->caused_by_start_up += (uint64_t)((double)early * share);
}

static void end_start_up(struct waiter *waiter, uint64_t time)
{
	if (!waiter->start_up)
		waiter->start_up = max_size(time - min_size(waiter->episode->began, time), 1);
}

static void pass_blame(const struct span *theirs, void *argument)
{
	const struct blame *blame = argument;
	struct waiter *waiters = blame->waits->waiters;
	struct span ours = {theirs->start, theirs->end, blame->peer,
			    .cause_share = theirs->own_share};

	charge(&waiters[blame->peer->index], theirs, theirs->own_share);
	if (theirs->cause && theirs->cause != blame->waiter->process) {
		charge(&waiters[theirs->cause->index], theirs, theirs->cause_share);
		if (theirs->cause_share > theirs->own_share)
			ours = (struct span){ours.start, ours.end, theirs->cause,
					     .cause_share = theirs->cause_share};
	}
	spend(blame->waiter->episode, ours);
}

static uint64_t pair_key(const struct process *process, const struct process *peer)
{
	return (uint64_t)process->index << 32 | peer->index;
}

static void count_wait(struct waits *waits, struct waiter *waiter, const struct process *peer,
		       uint64_t nanoseconds)
{
	struct wait_pair *pair = hash_find(&waits->by_indices, pair_key(waiter->process, peer));

	if (!pair) {
		pair = allocate(1, sizeof(*pair));
		*pair = (struct wait_pair){.process = waiter->process, .peer = peer};
		hash_put(&waits->by_indices, pair_key(waiter->process, peer), pair);
		vector_add(&waits->pairs, pair);
	}
	pair->count++;
	pair->nanoseconds += nanoseconds;
	waiter->waited += nanoseconds;
}

/* The last that came within the stretch, or else the first after it. */
static bool explains_better(const struct release *a, const struct release *b, uint64_t end)
{
	if (a->awaited != b->awaited)
		return a->awaited;
	return a->time <= end && b->time <= end ? a->time > b->time : a->time < b->time;
}

static const struct release *find_release(const struct episode *episode,
					  const struct stretch *stretch)
{
	const struct release *best = NULL;

	for (size_t i = 0; i < episode->release_count; i++) {
		const struct release *release = &episode->releases[i];

		if (release->time > stretch->start &&
		    (!best || explains_better(release, best, stretch->end + SLACK)))
			best = release;
	}
	return best;
}

static void end_episode(struct waits *waits, struct waiter *waiter)
{
	struct episode *episode = waiter->episode;

	for (size_t i = 0; i < episode->stretch_count; i++) {
		struct stretch stretch = episode->stretches[i];
		const struct release *release =
			stretch.own_share > 0 ? NULL : find_release(episode, &stretch);

		if (release) {
			uint64_t until = min_size(release->time, stretch.end);

			count_wait(waits, waiter, release->peer, until - stretch.start);
			history_visit(&waits->waiters[release->peer->index].episode->history,
				      stretch.start, until, pass_blame,
				      &(struct blame){waits, waiter, release->peer});
			stretch.start = until;
		}
		spend(episode,
		      (struct span){stretch.start, stretch.end, .own_share = stretch.own_share});
	}
	episode->stretch_count = episode->release_count = 0;
}

/* Where several threads wait at once, the time counts once. */
static void add_stretch(struct waits *waits, struct waiter *waiter, uint64_t end, uint64_t length,
			float own_share)
{
	struct episode *episode = waiter->episode;
	struct stretch *last =
		episode->stretch_count ? &episode->stretches[episode->stretch_count - 1] : NULL;
	uint64_t start = max_size(end - min_size(length, end),
				  last ? last->end : history_end(&episode->history));

	if (start >= end)
		return;
	if (last && last->own_share + own_share <= 0 && start - last->end < SLACK) {
		last->end = end;
		return;
	}
	if (episode->stretch_count == STRETCHES_MAX)
		end_episode(waits, waiter);
	episode->stretches[episode->stretch_count++] = (struct stretch){start, end, own_share};
}

static void add_wait(struct waits *waits, struct waiter *waiter, uint64_t end, uint64_t length)
{
	end_start_up(waiter, end - min_size(length, end));
	add_stretch(waits, waiter, end, length, 0);
}

static void add_release(struct waiter *waiter, struct release release)
{
	struct episode *episode = waiter->episode;
	struct release *weakest = episode->releases;

	if (release.peer == waiter->process)
		return;
	if (episode->release_count < RELEASES_MAX) {
		episode->releases[episode->release_count++] = release;
		return;
	}
	for (size_t i = 1; i < RELEASES_MAX; i++)
		if (explains_better(weakest, &episode->releases[i], UINT64_MAX))
			weakest = &episode->releases[i];
	if (explains_better(&release, weakest, UINT64_MAX))
		*weakest = release;
}

/* Without IDLE events, a process is taken to have waited since it last did anything. */
static void guess_wait(struct waits *waits, struct waiter *waiter, uint64_t now)
{
	if (!process_records_idle(waiter->process))
		add_wait(waits, waiter, now, now - waiter->active_at);
}

static void add_match(struct waits *waits, struct waiter *waiter, const struct step *step)
{
	const struct message *message = step->message;
	struct waiter *sender = &waits->waiters[message->sent.process->index];
	uint64_t now = step->event.time;

	if (!message->unexpected) {
		guess_wait(waits, waiter, now);
		add_release(waiter, (struct release){sender->process, message->posted, true});
	} else if (message_holds_sender(message, step->peer)) {
		guess_wait(waits, sender, now);
		add_release(sender, (struct release){waiter->process, now, true});
	}
}

static void add_preemption(struct waits *waits, struct waiter *waiter,
			   const struct fi_weft_event *event)
{
	uint64_t within = min_size(event->tag, event->time);
	uint64_t own = within - min_size(event->size, within);

	waiter->preempted += within - own;
	add_stretch(waits, waiter, event->time, within,
		    own < WORK_LEAST ? 0 : (float)own / (float)within);
}

void waits_add(struct waits *waits, const struct step *step)
{
	const struct fi_weft_event *event = &step->event;
	struct waiter *waiter = &waits->waiters[step->origin.process->index];
	const struct process *sender = step->message ? step->message->sent.process : NULL;

	waiter->episode->latest = event->time;
	if (is_post(event->type) && event->type != TRACE_RECEIVE_POST)
		end_start_up(waiter, event->time);
	if (is_post(event->type))
		end_episode(waits, waiter);
	else if (event->type == TRACE_MATCH && sender)
		add_match(waits, waiter, step);
	else if (event->type == TRACE_UNEXPECTED && sender)
		add_release(waiter, (struct release){sender, step->message->posted, false});
	else if (event->type == TRACE_PREEMPTED)
		add_preemption(waits, waiter, event);
	else if (event->type == TRACE_IDLE)
		add_wait(waits, waiter, event->time - min_size(event->tag, event->time),
			 event->size);
	if (event->type == TRACE_IDLE && event->number != TRACE_IDLE_ENDED)
		waiter->waiting_at = event->time;
	if (is_post(event->type) || event->type == TRACE_COMPLETE)
		waiter->active_at = event->time;
}

static int compare_pairs(const void *left, const void *right)
{
	const struct wait_pair *a = *(struct wait_pair *const *)left;
	const struct wait_pair *b = *(struct wait_pair *const *)right;

	return COMPARE(pair_key(a->process, a->peer), pair_key(b->process, b->peer));
}

void waits_finish(struct waits *waits)
{
	for (size_t i = 0; i < waits->trace->processes.count; i++) {
		struct waiter *waiter = &waits->waiters[i];
		const struct episode *episode = waiter->episode;

		end_episode(waits, waiter);

		uint64_t lasted = episode->latest - min_size(episode->began, episode->latest);

		waiter->worked = lasted - min_size((uint64_t)episode->spent, lasted);
	}
	vector_sort(&waits->pairs, compare_pairs);
}

static int compare_blame(const void *left, const void *right)
{
	const struct waiter *a = *(const struct waiter *const *)left;
	const struct waiter *b = *(const struct waiter *const *)right;

	return a->caused != b->caused ? COMPARE(b->caused, a->caused) : COMPARE(a, b);
}

const struct waiter **waits_by_blame(const struct waits *waits)
{
	size_t count = waits->trace->processes.count;
	const struct waiter **order = allocate(count, sizeof(*order));

	for (size_t i = 0; i < count; i++)
		order[i] = &waits->waiters[i];
	qsort(order, count, sizeof(*order), compare_blame);
	return order;
}

uint64_t waits_between(const struct waits *waits, const struct process *process,
		       const struct process *peer)
{
	const struct wait_pair *pair = hash_find(&waits->by_indices, pair_key(process, peer));

	return pair ? pair->nanoseconds : 0;
}

void waits_close(struct waits *waits)
{
	for (size_t i = 0; i < waits->trace->processes.count; i++)
		free(waits->waiters[i].episode);
	free(waits->waiters);
	hash_clear(&waits->by_indices);
	vector_free(&waits->pairs);
}
