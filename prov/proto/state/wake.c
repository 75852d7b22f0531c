/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Schedules a worker's tasks. async.c has what they do. */
#include "proto/state/wake.h"

#define TAKEOVER_AUTOMATIC (2 * MILLISECOND)
/* Peers that wait for a close, a grant or a pause to end shouldn't depend on a manual poll. */
#define TAKEOVER_MANUAL (100 * MILLISECOND)
/* A sleeping thread has asked for progress, whatever the domain's mode. */
#define TAKEOVER_FOR_SLEEPER (100 * MICROSECOND)
/* A held frame waits for two of these at most. */
#define HURRIED_TICK (350 * MICROSECOND)
/* Long enough for an application that has just posted to poll by itself. */
#define ROUSE_DELAY (100 * MICROSECOND)
#define PROBE_INTERVAL SECOND

uint64_t wake_takeover_delay(struct worker *worker)
{
	if (load_relaxed(&worker->poller) == POLLER_BESIDE_SLEEPER)
		return TAKEOVER_FOR_SLEEPER;
	return worker->domain->manual_progress ? TAKEOVER_MANUAL : TAKEOVER_AUTOMATIC;
}

void wake_disarm(struct worker *worker, enum poller poller)
{
	lock_assert_held(worker->lock);
	store_relaxed(&worker->poller, poller);
	for (unsigned int i = 0; i < worker->link_count; i++)
		if (worker->links[i]->type->disarm)
			worker->links[i]->type->disarm(worker->links[i]);
}

void wake_hand_back(struct worker *worker)
{
	enum poller poller = worker->sleepers.count ? POLLER_BESIDE_SLEEPER : POLLER_APPLICATION;

	if (load_relaxed(&worker->poller) == poller)
		return;
	wake_disarm(worker, poller);
	task_schedule(&worker->tick, clock_now() + wake_takeover_delay(worker));
}

void wake_postpone_takeover(struct worker *worker, uint64_t now)
{
	uint64_t delay = wake_takeover_delay(worker);

	if (now - worker->pace.postponed_at < delay / 2 || load_relaxed(&worker->activity.hurried))
		return;
	worker->pace.postponed_at = now;
	task_postpone(&worker->tick, now + delay);
}

void wake_rouse(struct worker *worker)
{
	wake_disarm(worker, POLLER_SERVICE);
	task_schedule(&worker->chores, clock_now() + ROUSE_DELAY);
}

void wake_keep_hurrying(struct worker *worker, uint64_t now)
{
	task_schedule(&worker->tick, now + HURRIED_TICK);
}

void wake_hurry(struct worker *worker)
{
	store_relaxed(&worker->activity.hurried, true);
	wake_keep_hurrying(worker, clock_now());
}

void wake_start_probing(struct worker *worker)
{
	worker->probe_at = clock_now() + PROBE_INTERVAL;
	task_schedule(&worker->chores, worker->probe_at);
}

int wake_open_link(struct worker *worker, enum link_kind kind, struct link_device *device,
		   struct trace_subject subject, struct worker_link **link)
{
	const struct link_type *type = link_types[kind];
	struct worker_link *own = worker->opened;

	for (; own < worker->opened + worker->link_count; own++) {
		if (own->link->type == type && own->device == device) {
			*link = own;
			return 0;
		}
	}
	*own = (struct worker_link){
		.worker = worker, .device = device, .place = worker->link_count};

	int error = type->open(device,
			       (struct trace_subject){.endpoint = subject.endpoint, .link = kind},
			       &own->link);

	if (error)
		return error;
	error = task_start(&own->task, own->link->descriptor, worker->serve_link);
	if (error) {
		type->close(own->link);
		return error;
	}
	worker->links[worker->link_count++] = own->link;
	wake_if_armed(worker);
	*link = own;
	return 0;
}

static void move_link(struct worker_link *link, unsigned int place)
{
	struct worker *worker = link->worker;
	struct worker_link *other = worker->opened;

	while (other->place != place)
		other++;
	other->place = link->place;
	link->place = place;
	worker->links[other->place] = other->link;
	worker->links[place] = link->link;
}

void worker_use_link(struct worker_link *link)
{
	link->uses++;
	if (link->place >= link->worker->polled_count)
		move_link(link, link->worker->polled_count++);
}

void worker_spare_links(struct worker *worker)
{
	for (unsigned int i = 0; i < worker->link_count; i++)
		if (!worker->opened[i].uses && worker->opened[i].place < worker->polled_count)
			move_link(&worker->opened[i], --worker->polled_count);
}
