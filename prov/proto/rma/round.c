/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * A round ends when its transfers have results and any NOTICE has its answer. Until then it holds
 * the grants that it has used, so that the target can still tell what became of their pages.
 */
#include "proto/rma/round.h"

#include "base/log.h"
#include "base/memcheck.h"
#include "proto/state/reply.h"
#include "proto/state/request_ends.h"

ALWAYS_INLINE void end(struct request *request)
{
	struct request_rma *rma = &request->rma;

	while (rma->hold_count)
		rkeys_let_go(request->peer, rma->holds[--rma->hold_count].granted);
	if (unlikely(rma->blocking))
		request->peer->rma.repeatable--;
}

ALWAYS_INLINE void finish(struct request *request, int error)
{
	if (request->flags & FI_READ && !error)
		memcheck_written_vector(request->iov, request->iov_count, request->length);
	end(request);
	request_finish(request, error);
}

static void requeue(struct request *request)
{
	struct attachment *attachment = &request->rma.attachment;

	/* Its grant may have been of a region that had closed before it was posted. */
	if (request->moved < attachment->from + !attachment->leased)
		attachment->until = 0;
	end(request);
	request->rma.fruitless += request->moved == request->rma.began;
	request->returns += request->returns < UINT16_MAX;
	request->sent = request->moved;
	request->flush = 0;
	if (request->state != REQUEST_DRAINING)
		request_enter(request, REQUEST_DRAINING);
	request_enter(request, REQUEST_QUEUED);
}

void round_notice(struct request *request, bool early)
{
	struct request_rma *rma = &request->rma;
	bool whole = early || request->moved == request->length;
	uint8_t flags = wire_flags_of(request->flags) | (whole ? WIRE_LAST : 0);
	struct wire_notice frame = {
		.access = {{WIRE_NOTICE, flags, request->remote_count}, request->id, request->data},
		.right = request_right(request),
		.timing = early ? NOTICE_EARLY : NOTICE_LATE};
	struct wire_segment segments[IOV_LIMIT];

	for (size_t i = 0; i < rma->hold_count; i++)
		frame.grants[i] = rma->holds[i].granted->id;
	for (size_t i = 0; i < request->remote_count; i++)
		segments[i] = (struct wire_segment){request->remote[i].addr, request->remote[i].len,
						    request->remote[i].key};
	rma->noticing = true;
	request->peer->rma.notices++;
	peer_expect(request->peer);
	reply_send_with(
		request->peer, &frame, sizeof(frame),
		(struct payload){(uint8_t *)segments, request->remote_count * sizeof(*segments)});
}

/* Takes the next step, unless the round still waits for something. */
static void settle(struct request *request)
{
	struct request_rma *rma = &request->rma;
	bool whole = request->moved == request->length;

	if (request->transfers || rma->noticing || request->state == REQUEST_POSTING)
		return;
	if (rma->announced) {
		finish(request, 0);
		return;
	}
	if (rma->stale) {
		request->moved = rma->began;
		request->error = 0;
		requeue(request);
	} else if (request->error) {
		log_warn("the connection to %s broke during a write, which may or may not have "
			 "taken effect",
			 peer_name(request->peer).text);
		finish(request, request->error);
	} else if (whole && request->state == REQUEST_POSTED &&
		   (request->flush || (rma->striped && rma->guarded && !rma->owes_notice))) {
		/* Only now is a read of the beacon behind the stripes of all lanes. */
		if (!request->flush)
			round_await_flush(request);
		request_enter(request, REQUEST_FLUSHING);
	} else if (whole ? rma->owes_notice || rma->guarded || request->flush
			 : rma->guarded && request->moved > rma->began) {
		round_notice(request, false);
	} else if (whole) {
		finish(request, 0);
	} else {
		requeue(request);
	}
}

void round_drain(struct request *request)
{
	request->rma.plain = false;
	if (request->state != REQUEST_DRAINING)
		request_enter(request, REQUEST_DRAINING);
	settle(request);
}

/* A long access gives back the windows that it is done with, to get others. */
static void let_go_of_finished(struct request *request)
{
	struct request_rma *rma = &request->rma;

	for (size_t i = rma->hold_count; i--;) {
		struct hold hold = rma->holds[i];

		if (hold.until <= request->moved && !(hold.granted->terms & TERM_GUARDED)) {
			rma->holds[i] = rma->holds[--rma->hold_count];
			rkeys_let_go(request->peer, hold.granted);
		}
	}
}

static COLD void take_failure(struct request *request, enum transfer_status status)
{
	if (status == TRANSFER_UNKNOWN)
		request->error = FI_ECONNABORTED;
	if (status == TRANSFER_REFUSED && request->moved < request->length) {
		rkeys_distrust(request->peer, request_segment(request, request->moved).key);
		request->rma.fruitless = FRUITLESS_ROUNDS_MAX;
	}
	round_drain(request);
}

static NOINLINE void take_any_result(struct request *request, const struct transfer_result *result)
{
	request->transfers--;
	request->moved += result->length;
	if (result->status != TRANSFER_DONE)
		take_failure(request, result->status);
	else if (request->state == REQUEST_POSTING)
		let_go_of_finished(request);
	else
		settle(request);
}

void rdma_take_result(struct request *request, const struct transfer_result *result)
{
	if (!request->rma.plain || unlikely(result->status != TRANSFER_DONE) ||
	    !request_finish_write(request))
		take_any_result(request, result);
}

int round_on_noted(struct peer *peer, const struct wire_noted *frame, struct payload payload)
{
	struct request *request = request_by_id(peer, frame->answer.id);
	int verdict = frame->answer.head.number;

	if (!request || (request->state != REQUEST_POSTED && request->state != REQUEST_DRAINING) ||
	    !request->rma.noticing || (verdict && verdict != ESTALE && verdict != ECONNRESET))
		return -EPROTO;

	struct request_rma *rma = &request->rma;

	peer->rma.flush.vouched = frame->beacon;
	rma->noticing = false;
	peer->rma.notices--;
	rma->stale = verdict == ESTALE;
	if (!verdict) {
		rma->guarded = false;
		rma->announced = frame->answer.head.flags & WIRE_LAST;
	}
	settle(request);
	return 0;
}

static void ask_target(struct request *request)
{
	request->flush = 0;
	request_enter(request, REQUEST_POSTED);
	round_notice(request, false);
}

void round_flush(struct peer *peer)
{
	struct flush *flush = &peer->rma.flush;

	flush->deferred = false;
	if (likely(flush->rkey)) {
		flush->started += !!peer_start_transfer(
			peer, &(struct transfer){.flush = true,
						 .local = &flush->found,
						 .length = sizeof(flush->found),
						 .rkey = flush->rkey,
						 .token = flush});
		return;
	}
	/* The session has moved to a lane without RDMA. */
	flush->wanted = flush->started;
	for (struct request *request; (request = request_first(peer, REQUESTS_FLUSHING));)
		ask_target(request);
}

/* Whether the flush has shown that the request's windows had the present pages. */
static bool is_vouched_for(const struct request *request)
{
	const struct request_rma *rma = &request->rma;
	const struct flush *flush = &request->peer->rma.flush;

	for (size_t i = 0; i < rma->hold_count; i++)
		if (rma->holds[i].granted->terms & TERM_GUARDED && !rma->holds[i].granted->stands)
			return false;
	return flush->found == flush->vouched;
}

void rdma_take_flush_result(struct peer *peer, const struct transfer_result *result)
{
	struct flush *flush = &peer->rma.flush;

	if (result->status == TRANSFER_DONE)
		flush->finished++;
	else
		flush->started--;
	memcheck_written(&flush->found, sizeof(flush->found));
	for (struct request *request; (request = request_first(peer, REQUESTS_FLUSHING)) &&
				      request->flush <= flush->finished;) {
		if (!request->rma.guarded || is_vouched_for(request))
			finish(request, 0);
		else
			ask_target(request);
	}
	if (result->status == TRANSFER_REFUSED) {
		log_warn("%s gave an rkey for its beacon that its adapter refuses",
			 peer_name(peer).text);
		peer_abort(peer, EPROTO);
	}
	if (flush->wanted > flush->started)
		peer_wake(peer);
}
