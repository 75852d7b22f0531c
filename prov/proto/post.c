/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Accepts sends, writes, reads and atomics, starts them if it can, and cancels them. */
#include "proto/post.h"

#include "proto/connect/dial.h"
#include "proto/message/rendezvous_send.h"
#include "proto/progress/nudge.h"
#include "proto/progress/output.h"
#include "proto/progress/pace.h"
#include "proto/progress/poll.h"
#include "proto/rma/initiator.h"

#define POSTS_PER_POLL 256

static void tell_links(struct worker *worker, bool amid_posts)
{
	for (unsigned int i = 0; i < worker->link_count; i++)
		worker->links[i]->amid_posts = amid_posts;
}

/* Whoever only posts must still hear of throttles and take its acknowledgements. */
static NOINLINE void poll_between_posts(struct worker *worker, bool full)
{
	struct link *link = worker_inlined(worker);

	worker->posts = 0;
	/* One that polls by itself is left alone, or its bursts would be cut at any place. */
	if (full || pulse_count(link) == worker->pulse_at_posts) {
		/* A sign of life for the service thread, of a size that skips no poll's look. */
		pulse_add(link, POLLS_PER_LOOK);
		tell_links(worker, true);
		poll_worker(worker);
		tell_links(worker, false);
	}
	worker->pulse_at_posts = pulse_count(link);
}

/* Before a post to a connected peer. */
ALWAYS_INLINE void prepare(struct peer *peer)
{
	struct worker *worker = peer->engine->worker;
	bool full = link_is_full(peer->session.connection);

	if (unlikely(++worker->posts >= POSTS_PER_POLL || full))
		poll_between_posts(worker, full);
}

static void note_post(struct peer *peer, bool message)
{
	if (!message && peer_is_remote(peer))
		nudge_note_access(peer);
}

static int transmit(struct peer *peer, const struct post *post)
{
	bool message = flags_are_message(post->flags);

	/* What is sent unasked before the next poll is bounded in bytes too. */
	if (message && post->length <= WIRE_EAGER_MAX)
		peer->engine->worker->posts += post->length / (4 * KIB);
	if (peer_is_connected(peer))
		prepare(peer);
	if (message ? send_at_once(peer, post)
		    : peer->tx.tally.unanswered < WIRE_UNANSWERED_MAX &&
			      initiator_send_at_once(peer, post)) {
		note_post(peer, message);
		return 0;
	}
	if (peer->tx.tally.waiting[message] >= peer->engine->bindings.queue_size) {
		poll_worker(peer->engine->worker);
		return -FI_EAGAIN;
	}

	int error = request_open(peer, post);

	if (unlikely(error)) {
		peer_release(peer);
	} else if (unlikely(peer->session.state == SESSION_IDLE)) {
		dial_peer(peer);
	} else {
		peer_expect(peer);
		output_move_requests(peer);
		note_post(peer, message);
	}
	return error;
}

/* Keeps the lock, unless it fails. */
ALWAYS_INLINE int lock_and_resolve(struct engine *engine, fi_addr_t address, struct peer **peer)
{
	engine_lock(engine);
	*peer = routes_peek(&engine->routes, address);

	int error = likely(*peer) ? 0 : peer_resolve(engine, address, peer);

	if (unlikely(error))
		engine_unlock(engine);
	return error;
}

ssize_t engine_transmit(struct engine *engine, const struct post *post)
{
	struct peer *peer;
	int error = lock_and_resolve(engine, post->address, &peer);

	if (unlikely(error))
		return error;
	error = transmit(peer, post);
	engine_unlock(engine);
	return error;
}

static NOINLINE int transmit_buffer(struct peer *peer, const void *buffer, size_t length,
				    uint64_t tag, uint64_t data, uint64_t flags, void *context)
{
	return transmit(peer, &(struct post){.flags = flags,
					     .context = context,
					     .iov = &(struct iovec){(void *)buffer, length},
					     .iov_count = 1,
					     .length = length,
					     .tag = tag,
					     .data = data});
}

ssize_t post_buffer_and_unlock(struct peer *peer, const void *buffer, size_t length, uint64_t tag,
			       uint64_t data, uint64_t flags, void *context)
{
	struct engine *engine = peer->engine;
	void *payload = NULL;
	int error = 0;

	if (likely(peer->tx.direct)) {
		prepare(peer);
		payload = send_begin_whole(peer, flags, tag, data, length);
	}
	if (likely(payload)) {
		copy_bytes(payload, buffer, length);
		send_end_whole(peer, flags, length, NULL, context);
	} else {
		error = transmit_buffer(peer, buffer, length, tag, data, flags, context);
	}
	engine_unlock(engine);
	return error;
}

/*
 * The message does not wait for its record, unless the receiver is in this process: a trace's
 * reader puts a departure before its arrival only between processes.
 */
void post_commit_traced(struct peer *peer, bool tagged, uint64_t tag, size_t length)
{
	struct connection *connection = peer->session.connection;
	bool within_process = link_may_stay_in_process(connection);

	if (!within_process)
		link_commit_cells(connection, sizeof(struct wire_message) + length);
	trace_record(TRACE_SENT, peer->subject, tagged, tag, length, peer_next_ordinal_out(peer));
	if (within_process)
		link_commit_cells(connection, sizeof(struct wire_message) + length);
}

ssize_t engine_send_buffer_slowly(struct engine *engine, const void *buffer, size_t length,
				  fi_addr_t address, uint64_t tag, uint64_t data, uint64_t flags,
				  void *context)
{
	struct peer *peer;
	int error = lock_and_resolve(engine, address, &peer);

	return error ? error
		     : post_buffer_and_unlock(peer, buffer, length, tag, data, flags, context);
}

void engine_cancel(struct engine *engine, void *context)
{
	engine_lock(engine);

	struct request *request = request_mark_cancelled(engine, context);

	if (request && request_is_unbegun(request))
		request_withdraw(request);
	else if (request && request->state == REQUEST_ANNOUNCED)
		rendezvous_withdraw(request);
	engine_unlock(engine);
}
