/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * While the application polls, it puts off the service thread's look at the count of its polls.
 * When that look, or a peer's nudge, finds the count standing still, the service thread takes over:
 * it polls until there is nothing to do, arms the links and sleeps.
 */
#include "proto/async.h"

#include "proto/connect/dial.h"
#include "proto/connect/failover.h"
#include "proto/message/pending.h"
#include "proto/progress/nudge.h"
#include "proto/progress/poll.h"

/* A peer that has just been served often has a next request ready. */
#define SPIN (30 * MICROSECOND)
/* Other workers get their turn after this. */
#define SLICE (500 * MICROSECOND)

static bool application_polls(struct worker *worker)
{
	return load_relaxed(&worker->poller) < POLLER_SERVICE;
}

/* Returns false, with the links disarmed, if there is work. */
static bool arm(struct worker *worker)
{
	bool quiet = true;

	list_for_each (&worker->busy, struct peer, peer, tx.busy_node)
		if (peer_is_connected(peer) && peer_link(peer)->await_room)
			peer_link(peer)->await_room(peer->session.connection);
	for (unsigned int i = 0; quiet && i < worker->link_count; i++)
		quiet = worker->links[i]->type->arm(worker->links[i]);
	if (!quiet || poll_worker(worker)) {
		wake_disarm(worker, POLLER_SERVICE);
		return false;
	}
	store_relaxed(&worker->poller, POLLER_NONE);
	pending_publish(worker);
	wake_plan_trim(worker);
	if (!list_empty(&worker->awaited))
		task_schedule(&worker->chores, nudge_targets(worker, clock_now()));
	return true;
}

void worker_doze(struct worker *worker)
{
	/* Pairs with the release in engine_enable(). */
	if (!load_acquire(&worker->enabled))
		return;
	worker_lock(worker);
	/* Without memory for this, another thread's poll only delays the wake-up. */
	hash_set(&worker->sleepers, thread_identity(), worker);
	if (load_relaxed(&worker->poller) != POLLER_NONE) {
		store_relaxed(&worker->poller, POLLER_SERVICE);
		if (!arm(worker))
			task_schedule(&worker->chores, 0);
	}
	worker_unlock(worker);
	trace_sleep();
}

void worker_awaken(struct worker *worker)
{
	/* Pairs with the release in engine_enable(). */
	if (!load_acquire(&worker->enabled))
		return;
	worker_lock(worker);
	hash_remove(&worker->sleepers, thread_identity());
	worker_unlock(worker);
}

/* Drops the lock between polls, so that the application can take over again. */
static void serve(struct worker *worker)
{
	bool nudged = nudge_take(worker);

	/* An application that still polled would have taken what came before the nudge. */
	if (application_polls(worker) && !(poll_worker(worker) && nudged))
		return;

	uint64_t now = clock_now();
	uint64_t end = now + SLICE;
	uint64_t spin_until = 0;

	wake_disarm(worker, POLLER_SERVICE);
	for (; load_relaxed(&worker->poller) == POLLER_SERVICE; now = clock_now()) {
		if (poll_worker(worker))
			spin_until = clock_now() + SPIN;
		else if (now >= spin_until && arm(worker))
			return;
		if (now >= end) {
			task_schedule(&worker->chores, 0);
			return;
		}
		worker_unlock(worker);
		cpu_relax();
		worker_lock(worker);
	}
}

static void tick(struct task *task, bool readable)
{
	struct worker *worker = container_of(task, struct worker, tick);
	struct activity *activity = &worker->activity;
	uint32_t polls = pulse_count(worker_inlined(worker));
	bool polled = polls != activity->seen_polls;
	uint64_t now = clock_now();

	activity->seen_polls = polls;
	if (polled)
		activity->polled_at = now;

	uint64_t takeover = activity->polled_at + wake_takeover_delay(worker);
	bool hurried = load_relaxed(&activity->hurried);

	if (now < takeover)
		task_schedule(task, takeover);
	/* Each poll sends what is held. The poller ends the hurry, and so keeps its lock. */
	if (hurried && polled) {
		wake_keep_hurrying(worker, now);
		return;
	}
	if (!hurried && (now < takeover || !application_polls(worker)))
		return;

	worker_lock(worker);
	store_relaxed(&activity->hurried, false);
	if (pulse_count(worker_inlined(worker)) != polls)
		task_schedule(task, now + wake_takeover_delay(worker));
	else if (now >= takeover)
		store_relaxed(&worker->poller, POLLER_SERVICE);
	serve(worker);
	worker_unlock(worker);
}

static void probe(struct engine *engine)
{
	hash_for_each (&engine->peers, slot) {
		struct peer *peer = slot->value;

		if (peer_is_remote(peer) && peer_is_waited_for(peer)) {
			if (peer_is_connected(peer))
				peer_link(peer)->probe(peer->session.connection);
			peer_expect(peer);
		}
	}
}

static void do_chores(struct task *task, bool readable)
{
	struct worker *worker = container_of(task, struct worker, chores);

	worker_lock(worker);
	if (clock_now() >= worker->probe_at) {
		worker->probe_at = CLOCK_NEVER;
		list_for_each (&worker->engines, struct engine, engine, worker_node)
			probe(engine);
		link_trim(worker_inlined(worker));
	}
	failover_heed_silences(worker);
	task_schedule(task, min_size(dial_run_timers(worker), worker->probe_at));
	serve(worker);
	worker_unlock(worker);
}

static void serve_link(struct task *task, bool readable)
{
	struct worker *worker = container_of(task, struct worker_link, task)->worker;

	worker_lock(worker);
	dial_take_events(worker);
	if (application_polls(worker) && pulse_was_nudged(worker_inlined(worker)))
		store_relaxed(&worker->poller, POLLER_SERVICE);
	serve(worker);
	worker_unlock(worker);
}

int async_start(struct worker *worker)
{
	struct worker_link *link;
	int error = task_start(&worker->tick, -1, tick);

	if (!error)
		error = task_start(&worker->chores, -1, do_chores);
	worker->serve_link = serve_link;
	worker_lock(worker);
	if (!error)
		error = wake_open_link(worker, LINK_INLINED,
				       domain_device(worker->domain, LINK_INLINED),
				       (struct trace_subject){0}, &link);
	/* A worker starts with its links armed. */
	if (!error) {
		worker_use_link(link);
		link->link->type->arm(link->link);
		store_relaxed(&worker->poller, POLLER_NONE);
	}
	worker_unlock(worker);
	if (error)
		async_stop(worker);
	return error;
}

void async_stop(struct worker *worker)
{
	for (unsigned int i = 0; i < worker->link_count; i++)
		task_stop(&worker->opened[i].task);
	task_stop(&worker->chores);
	task_stop(&worker->tick);
	for (unsigned int i = 0; i < worker->link_count; i++)
		worker->links[i]->type->close(worker->links[i]);
}
