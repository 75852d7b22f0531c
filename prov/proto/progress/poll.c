/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* The polling loop, with the shared-memory link and the arrival of a small message inlined. */
#include "proto/progress/poll.h"

#include "proto/lane/silence.h"
#include "proto/message/arrival.h"
#include "proto/progress/dispatch.h"
#include "proto/progress/output.h"
#include "proto/progress/pace.h"
#include "proto/rma/exposure.h"

/* Whatever comes behind one ring's worth has rung the bell again, or is in a hot ring. */
static NOINLINE void read_ring(struct shm_connection *connection, int most)
{
	struct peer *peer = connection->base.owner;
	struct engine *engine = peer->engine;
	bool hurry = arrival_may_hurry(engine, peer);
	struct frame frame;

	shm_start_reading(connection);
	for (int left = most; left && shm_peek(connection, &frame); left--) {
		if (unlikely(!hurry || !arrival_deliver(engine, peer, &frame))) {
			if (!dispatch_frame(peer, frame.bytes, frame.length)) {
				shm_remind(connection);
				break;
			}
			hurry = arrival_may_hurry(engine, peer);
		}
		shm_consume(connection);
	}
	shm_finish_reading(connection);
}

void poll_drain(struct peer *peer)
{
	if (peer_link(peer)->kind == LINK_SHM)
		read_ring(shm_of(peer->session.connection), RING_CELLS);
}

static NOINLINE bool read_cold_rings(struct shm_link *link)
{
	bool worked = false;

	shm_tend(link);
	for (struct shm_connection *ready; (ready = shm_next_ready(link)); worked = true)
		read_ring(ready, RING_CELLS);
	return worked;
}

ALWAYS_INLINE bool take_frame(const struct frame *frame)
{
	struct peer *peer = frame->owner;
	struct engine *engine = peer->engine;

	peer_note_frame(peer);
	return (arrival_may_hurry(engine, peer) && arrival_deliver(engine, peer, frame)) ||
	       dispatch_frame(peer, frame->bytes, frame->length);
}

/* Returns whether anything had come. */
static NOINLINE bool read_gaps(struct link *link)
{
	const struct link_type *type = link->type;
	struct frame frame;
	bool worked = false;

	while (type->bulk && type->bulk->next_gap(link, &frame)) {
		worked |= dispatch_gap(link, &frame);
		for (; type->peek(link, &frame) && take_frame(&frame); worked = true)
			type->consume(link);
	}
	return worked;
}

ALWAYS_INLINE void take_results(struct link *link)
{
	struct transfer_result result;

	while (link->type->rdma->next_result(link, &result))
		dispatch_result(&result);
}

void poll_results(struct link *link)
{
	if (link->type->rdma)
		take_results(link);
}

ALWAYS_INLINE bool read_link(struct link *link)
{
	const struct link_type *type = link->type;
	struct frame frame;

	if (!type->poll(link))
		return type->bulk && read_gaps(link);
	while (type->peek(link, &frame) && take_frame(&frame))
		type->consume(link);
	if (type->rdma)
		take_results(link);
	else
		read_gaps(link);
	return true;
}

/* All that this sends to one peer shares packets. */
static NOINLINE bool poll_network_and_output(struct worker *worker, unsigned int count)
{
	struct link **first = &worker->links[1];
	struct link **end = &worker->links[count];
	struct link **link = first;
	bool worked = false;

	exposure_check_pages(worker);
	worker->batching = true;
	do
		worked |= read_link(*link);
	while (++link < end);
	if (!list_empty(&worker->busy))
		worked |= output_move_all(worker);
	worker->batching = false;
	do
		(*first)->type->push(*first);
	while (++first < end);
	return worked;
}

/* Without "all", only those that are in use. */
ALWAYS_INLINE bool poll_links(struct worker *worker, bool all)
{
	struct shm_link *shm = shm_link_of(worker_inlined(worker));
	bool worked = false;

	lock_assert_held(worker->lock);
	for (unsigned int i = 0; i < shm->hot_count; i++) {
		if (shm_has_frame(shm->hot[i])) {
			read_ring(shm->hot[i], shm_frames_for_a_poll(shm->hot[i]));
			worked = true;
		} else {
			shm_use_idle_time(shm->hot[i]);
		}
	}
	if (shm_needs_tending(shm))
		worked |= read_cold_rings(shm);

	unsigned int count = all ? worker->link_count : worker->polled_count;

	if (count > 1)
		worked |= poll_network_and_output(worker, count);
	else if (unlikely(!list_empty(&worker->busy)))
		worked |= output_move_all(worker);
	return worked;
}

static NOINLINE bool poll_links_by_call(struct worker *worker, bool all)
{
	return poll_links(worker, all);
}

bool poll_worker(struct worker *worker)
{
	/* A poll may heat a ring, or take the completion that was to wake the service thread. */
	wake_if_armed(worker);
	return poll_links_by_call(worker, true);
}

/* A poll that finds nothing leaves the links armed, and so costs another thread's sleep nothing. */
static NOINLINE bool poll_and_take_back(struct worker *worker)
{
	hash_remove(&worker->sleepers, thread_identity());

	bool armed = worker->sleepers.count && load_relaxed(&worker->poller) == POLLER_NONE;

	if (armed && !poll_links_by_call(worker, true))
		return false;
	wake_hand_back(worker);
	return armed || poll_links_by_call(worker, true);
}

ALWAYS_INLINE bool count_idleness(struct worker *worker, bool worked)
{
	struct pace *pace = &worker->pace;

	if (worked) {
		pace->idle_polls = 0;
	} else {
		pace->waits += !pace->idle_polls;
		trace_empty_poll(++pace->idle_polls);
		if (unlikely(!(pace->idle_polls % IDLE_POLLS_PER_WATCH)) &&
		    !list_empty(&worker->awaited))
			pace_watch(worker);
		if (unlikely(pace->idle_polls > pace->patience))
			pace_give_way(worker);
	}
	return worked;
}

static NOINLINE void look_around(struct worker *worker)
{
	pace_look(worker);
	if (unlikely(silence_is_news(worker)))
		task_schedule(&worker->chores, 0);
	worker_spare_links(worker);
	if (worker->polled_count < worker->link_count)
		poll_network_and_output(worker, worker->link_count);
}

static NOINLINE bool progress_with_care(struct worker *worker)
{
	bool worked = load_relaxed(&worker->poller) == POLLER_APPLICATION
			      ? poll_links_by_call(worker, false)
			      : poll_and_take_back(worker);

	if (!(pulse_beat(worker_inlined(worker)) % POLLS_PER_LOOK))
		look_around(worker);
	count_idleness(worker, worked);
	worker_unlock(worker);
	return worked;
}

bool worker_progress(struct worker *worker)
{
	/* Pairs with the release in engine_enable(). */
	if (unlikely(!load_acquire(&worker->enabled)))
		return false;
	if (unlikely(!lock_try_biased(worker->lock))) {
		lock_acquire_mutex(worker->lock);
		return progress_with_care(worker);
	}
	if (unlikely(load_relaxed(&worker->poller) != POLLER_APPLICATION))
		return progress_with_care(worker);
	if (unlikely(!(pulse_beat(worker_inlined(worker)) % POLLS_PER_LOOK)))
		look_around(worker);
	if (count_idleness(worker, poll_links(worker, false))) {
		lock_release_biased(worker->lock);
		return true;
	}
	worker_unlock(worker);
	return false;
}
