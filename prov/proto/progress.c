/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* The polling loop, with the arrival of a small expected message inlined into it. */
#include "proto/progress.h"

#include <sched.h>

#include "proto/dispatch.h"
#include "proto/exposure.h"
#include "proto/native.h"
#include "proto/output.h"
#include "proto/report.h"

#define PATIENCE_ALONE 4096
#define PATIENCE_CROWDED 16
/* A sched_yield() that takes this long has run another thread. */
#define YIELD_WAS_TAKEN (5 * MICROSECOND)

/* Returns false, having changed nothing, for all but a whole message that a plain receive takes. */
ALWAYS_INLINE bool deliver_at_once(struct engine *engine, struct peer *peer,
				   const struct frame *frame)
{
	const struct wire_message *message = frame->bytes;
	ssize_t length = (ssize_t)frame->length - (ssize_t)sizeof(*message);

	if (unlikely(length < 0 || message->head.type != WIRE_MESSAGE || engine->careful ||
		     peer->fault || tracing()))
		return false;

	struct inbox *inbox = engine->inbox;
	uint8_t flags = message->head.flags;
	uint64_t tag = message->tag;
	struct posted_queue *queue = &inbox->posted[flags & WIRE_TAGGED];
	struct posted *posted = posted_queue_find(queue, peer->source, tag);

	if (unlikely(!posted))
		return false;

	struct receive *receive = container_of(posted, struct receive, match);

	if (unlikely(length > receive->room))
		return false;
	posted_queue_remove(queue, posted);
	copy_bytes(receive->iov[0].iov_base, message + 1, length);
	add_unshared(&peer->statistics->messages_received, 1);
	add_unshared(&peer->statistics->bytes_received, length);
	add_unshared(&inbox->statistics->receives_posted, -1);
	report_success(engine->bindings.receive_queue, engine->bindings.counters[COUNT_RECEIVE],
		       receive->flags,
		       &(struct completion){receive->context, received_flags(flags), length,
					    receive->iov[0].iov_base, message->data, tag,
					    FI_ADDR_NOTAVAIL});
	pool_put(&inbox->receives, receive);
	return true;
}

ALWAYS_INLINE bool take_frame(struct engine *engine, struct peer *peer, const struct frame *frame)
{
	return likely(deliver_at_once(engine, peer, frame)) ||
	       dispatch_frame(peer, frame->bytes, frame->length);
}

/* Whatever comes behind one ring's worth has rung the bell again, or is in a hot ring. */
static NOINLINE void read_ring(struct engine *engine, struct shm_connection *connection)
{
	struct peer *peer = connection->base.owner;
	struct frame frame;

	shm_start_reading(connection);
	for (int left = RING_SLOTS; left && shm_peek(connection, &frame); left--) {
		if (unlikely(!take_frame(engine, peer, &frame))) {
			shm_remind(connection);
			break;
		}
		shm_consume(connection);
	}
	shm_finish_reading(connection);
}

void peer_drain(struct peer *peer)
{
	read_ring(peer->engine, shm_of(peer->connection));
}

static NOINLINE bool read_cold_rings(struct engine *engine)
{
	bool worked = false;

	shm_tend(&engine->shm);
	for (struct shm_connection *ready; (ready = shm_next_ready(&engine->shm)); worked = true)
		read_ring(engine, ready);
	return worked;
}

static NOINLINE bool poll_verbs_and_output(struct engine *engine)
{
	struct verbs_link *link = engine->verbs;
	struct transfer_result result;
	struct frame frame;

	exposure_check_pages(engine);

	bool worked = verbs_poll(link);

	engine->batching = true;
	if (worked) {
		while (verbs_peek(link, &frame) && take_frame(engine, frame.owner, &frame))
			verbs_consume(link);
		while (verbs_next_result(link, &result))
			native_handle_result(&result);
	}
	if (!list_empty(&engine->busy))
		worked |= output_move_all(engine);
	engine->batching = false;
	verbs_flush(link);
	return worked;
}

ALWAYS_INLINE bool poll_links(struct engine *engine)
{
	struct shm_link *shm = &engine->shm;
	bool worked = false;

	for (unsigned int i = 0; i < shm->hot_count; i++) {
		if (shm_has_frame(shm->hot[i])) {
			read_ring(engine, shm->hot[i]);
			worked = true;
		}
	}
	if (shm_needs_tending(shm))
		worked |= read_cold_rings(engine);
	if (engine->verbs)
		worked |= poll_verbs_and_output(engine);
	else if (unlikely(!list_empty(&engine->busy)))
		worked |= output_move_all(engine);
	return worked;
}

bool engine_poll(struct engine *engine)
{
	/* A poll may heat a ring, or take the completion that was to wake the sleeper. */
	if (unlikely(load_relaxed(&engine->keeper) == KEEPER_ASLEEP))
		attendance_rouse(engine);
	return poll_links(engine);
}

/* With more ranks than cores, the rank that is waited for needs this core. Drops the lock. */
static COLD NOINLINE void give_way(struct engine *engine)
{
	engine->idle_polls = 0;
	engine_unlock(engine);

	uint64_t start = clock_now();

	sched_yield();

	bool taken = clock_now() - start > YIELD_WAS_TAKEN;

	engine_lock(engine);
	engine->patience = taken ? max_size(engine->patience / 4, PATIENCE_CROWDED)
				 : min_size(4 * (size_t)engine->patience + 1, PATIENCE_ALONE);
}

bool engine_progress(struct engine *engine)
{
	/* Pairs with the release in engine_enable(). */
	if (unlikely(!load_acquire(&engine->enabled)))
		return false;
	engine_lock(engine);
	add_unshared(&engine->activity.polls, 1);
	if (unlikely(load_relaxed(&engine->keeper) != KEEPER_APPLICATION))
		attendance_hand_back(engine);

	bool worked = poll_links(engine);

	if (worked)
		engine->idle_polls = 0;
	else if (unlikely(++engine->idle_polls > engine->patience))
		give_way(engine);
	engine_unlock(engine);
	return worked;
}
