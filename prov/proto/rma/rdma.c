/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * Starts the transfers of an access. Where it has no rkey, a large one looks the next window up and
 * goes on. One that cannot go on returns to the queue, and frames carry the rest; the target then
 * names any fault.
 */
#include "proto/rma/rdma.h"

#include "base/iov.h"
#include "proto/lane/stripe.h"
#include "proto/state/reply.h"
#include "proto/state/request_ends.h"

/* Beyond this the target is not keeping up, and frames make the application wait for it. */
#define NOTICES_MAX 1024
/* In the place of a serial: no request waits for this LOOKUP. */
#define LOOKUP_UNAWAITED UINT64_MAX

static bool is_worth_a_lookup(const struct request *request)
{
	return request->length > peer_link(request->peer)->traits.framed_max;
}

ALWAYS_INLINE bool is_noticed(uint64_t flags, uint32_t terms)
{
	return flags & FI_REMOTE_CQ_DATA ||
	       terms & notice_term(flags & FI_WRITE ? TERM_WRITE : TERM_READ);
}

/* Whether an access with these terms needs the target's processor anyway, and is cheaper there. */
static bool is_cheaper_in_frames(const struct request *request, uint32_t terms)
{
	const struct peer *peer = request->peer;
	bool noticed = is_noticed(request->flags, terms);

	/* An ordered access that the target may turn down costs the next one a round trip. */
	if (peer->engine->ordered && (noticed || terms & TERM_GUARDED))
		return request->length < 4 * peer_link(peer)->traits.framed_max;
	return noticed && !is_worth_a_notice(peer, request->length);
}

bool rdma_suits(const struct request *request)
{
	const struct peer *peer = request->peer;
	size_t length = request->length;
	struct route route;

	if (!peer->rma.flush.rkey ||
	    (request->returns && request->rma.fruitless >= FRUITLESS_ROUNDS_MAX) || !length ||
	    peer->rma.repeatable || peer->rma.notices >= NOTICES_MAX)
		return false;
	for (size_t at = request->moved; at < length;) {
		struct wire_segment rest = request_segment(request, at);

		if (!rkeys_find(peer, rest.key, rest.address, request_right(request), &route))
			return is_worth_a_lookup(request) &&
			       !is_cheaper_in_frames(request, TERM_GUARDED);
		if (is_cheaper_in_frames(request, route.terms))
			return false;
		at += min_size(rest.length, route.length);
	}
	return true;
}

/* Returns false if the request can hold no more. "length" more bytes of it are to use the window.
 */
static bool hold(struct request *request, struct granted *granted, size_t length)
{
	struct request_rma *rma = &request->rma;
	size_t i = 0;

	while (i < rma->hold_count && rma->holds[i].granted != granted)
		i++;
	if (i == WIRE_HOLDS_MAX)
		return false;
	if (i == rma->hold_count) {
		rma->hold_count++;
		granted->holds++;
	}
	rma->holds[i] = (struct hold){granted, request->sent + length};
	return true;
}

/* Returns false if the segment has been begun in another region. */
static bool attach(struct request *request, const struct granted *granted, size_t length)
{
	struct attachment *attachment = &request->rma.attachment;

	if (!request_is_attached(request, request->sent))
		*attachment = (struct attachment){request->sent, request->sent + length,
						  granted->region, granted->terms & TERM_LEASE};
	return attachment->region == granted->region;
}

static bool find_route(const struct request *request, const struct wire_segment *rest,
		       struct route *route)
{
	const struct request_rma *rma = &request->rma;
	uint32_t right = request_right(request);

	if (!request->peer->rma.flush.rkey)
		return false;
	for (size_t i = 0; i < rma->hold_count; i++) {
		struct granted *granted = rma->holds[i].granted;

		if (granted->terms & TERM_LEASE && granted->key == rest->key &&
		    granted_route(request->peer, granted, rest->address, right, route))
			return true;
	}
	return rkeys_find(request->peer, rest->key, rest->address, right, route);
}

/* An acknowledgement by the peer's adapter doesn't prove that a write is visible. */
ALWAYS_INLINE bool needs_flush(uint64_t flags, bool guarded)
{
	return guarded ||
	       (flags & FI_WRITE && (flags & FI_DELIVERY_COMPLETE ||
				     !(flags & (FI_INJECT_COMPLETE | FI_TRANSMIT_COMPLETE))));
}

/* An ordered access must not be overtaken while it may have to be repeated, so it never flushes. */
static bool needs_notice(const struct request *request)
{
	return request->rma.owes_notice || (request->rma.guarded && request->peer->engine->ordered);
}

/* Whether a flush will start right behind the request's last transfer. */
ALWAYS_INLINE bool flush_follows(const struct request *request)
{
	const struct flush *flush = &request->peer->rma.flush;

	return flush->started == flush->finished &&
	       needs_flush(request->flags, request->rma.guarded);
}

ALWAYS_INLINE void note_more(struct worker *worker, uint64_t flags)
{
	if (flags & FI_MORE && !worker->batching)
		wake_note_hold(worker);
}

static void begin_posting(struct request *request)
{
	if (request->state == REQUEST_QUEUED)
		request_enter(request, REQUEST_POSTING);
}

static void send_lookup(struct request *request, bool first, uint64_t waiter)
{
	struct wire_lookup frame = {{WIRE_LOOKUP, 0, 0},
				    request_right(request),
				    first,
				    request_segment(request, request->sent)};

	request->peer->rma.lookup = waiter;
	reply_send(request->peer, &frame, sizeof(frame));
}

/* The owner may be stopped, so the access goes on over the rails that it has rkeys for. */
static size_t start_stripes(struct request *request, const struct route *route,
			    const struct transfer *transfer)
{
	struct peer *peer = request->peer;
	struct rkey_set rkeys =
		route->granted ? route->granted->rkeys : (struct rkey_set){{route->rkey}};
	size_t length = stripes_start(peer, transfer, &rkeys);

	if (length && !peer->rma.lookup && !(route->terms & TERM_LEASE) &&
	    stripes_lack_rkey(peer, &rkeys))
		send_lookup(request, false, LOOKUP_UNAWAITED);
	return length;
}

/* Returns false if the link has no room. */
static bool start_transfer(struct request *request, const struct route *route, size_t length)
{
	struct iovec local = iov_slice(request->iov, request->iov_count, request->sent, length);
	struct transfer transfer = {.write = request->flags & FI_WRITE,
				    .described = request->flags & FLAG_DESCRIBED,
				    .local = local.iov_base,
				    .length = local.iov_len,
				    .remote = route->address,
				    .rkey = route->rkey,
				    .token = request};

	request->rma.guarded |= route->terms & TERM_GUARDED;
	request->rma.owes_notice |= route->terms & notice_term(request_right(request));
	/* The link may take a long one in pieces, which must not wait for each other's pinning. */
	transfer.more = request->sent + transfer.length == request->length &&
			transfer.length <= CHUNK_SIZE &&
			(request->flags & FI_MORE ||
			 (needs_notice(request) ? transfer.write : flush_follows(request)));
	length = request->rma.striped ? start_stripes(request, route, &transfer)
				      : peer_start_transfer(request->peer, &transfer);
	if (!length)
		return false;
	/* Not before: one that the link has not touched must hold nothing back. */
	begin_posting(request);
	request->sent += length;
	request->transfers++;
	return true;
}

/* Returns whether the request waits for a window. */
static bool look_up(struct request *request)
{
	struct peer *peer = request->peer;

	if (!peer->rma.flush.rkey || !is_worth_a_lookup(request) ||
	    request->rma.hold_count == WIRE_HOLDS_MAX)
		return false;
	/* With no transfer of its own behind them, it would not learn that earlier ones have
	 * failed. */
	if (peer->rma.lookup ||
	    (peer->engine->ordered && request->state == REQUEST_QUEUED && peer->tx.tally.rdma))
		return true;
	/* Results free the leases, but those that this request holds perhaps only with its round.
	 */
	if (peer->rma.rkeys.leases >= WIRE_LEASES_MAX)
		return request->transfers || !request->rma.hold_count;
	begin_posting(request);
	send_lookup(request, !request->sent, request->serial);
	return true;
}

static void finish_posting(struct request *request)
{
	struct peer *peer = request->peer;

	request_enter(request, REQUEST_POSTED);
	/* Nothing on the main lane would be behind all its stripes. */
	if (request->rma.striped)
		return;
	if (!needs_notice(request)) {
		if (needs_flush(request->flags, request->rma.guarded))
			round_await_flush(request);
	} else {
		request->rma.blocking = peer->engine->ordered;
		peer->rma.repeatable += request->rma.blocking;
		/* A frame can overtake a read. */
		if (request->flags & FI_WRITE)
			round_notice(request, true);
	}
	note_more(peer->engine->worker, request->flags);
}

static bool suits_stripes(const struct request *request)
{
	/* A stripe's flush may go on another lane than what an unstriped round has written. */
	if (request->flags & FI_WRITE && request->moved && !request->rma.striped)
		return false;
	return !request->peer->engine->ordered &&
	       stripes_suit(request->peer, request->length - request->moved);
}

bool rdma_post(struct request *request)
{
	if (request->state == REQUEST_QUEUED) {
		round_begin(request);
		request->rma.striped = suits_stripes(request);
	}

	struct attachment before = request->rma.attachment;

	while (request->sent < request->length) {
		struct wire_segment rest = request_segment(request, request->sent);
		struct route route;
		bool found = find_route(request, &rest, &route);
		size_t length = found ? min_size(rest.length, route.length) : 0;

		if (!found && look_up(request))
			return false;
		if (!found || (route.granted && !(attach(request, route.granted, rest.length) &&
						  hold(request, route.granted, length)))) {
			begin_posting(request);
			round_drain(request);
			return true;
		}
		if (start_transfer(request, &route, length))
			continue;
		if (request->state == REQUEST_QUEUED && route.granted) {
			rkeys_let_go(request->peer, route.granted);
			request->rma.attachment = before;
		}
		return false;
	}
	finish_posting(request);
	return true;
}

/* The compiler makes two of it, so that the usual write, to a basic key, pays for nothing else. */
ALWAYS_INLINE bool start_at_once(struct peer *peer, const struct access *access, uint64_t flags,
				 const struct route *route)
{
	size_t length = access->local.iov_len;

	if (unlikely(route->length < length || is_noticed(flags, route->terms)))
		return false;

	bool guarded = route->granted && route->terms & TERM_GUARDED;
	bool flushed = needs_flush(flags, guarded);
	struct request *request = request_open_access(peer, access, flags & FI_READ);
	struct transfer transfer = {.write = flags & FI_WRITE,
				    .more = flags & FI_MORE,
				    .local = request->iov[0].iov_base,
				    .length = length,
				    .remote = route->address,
				    .rkey = route->rkey,
				    .token = request};

	round_begin_first(request, false);
	request->rma.plain = flags & FI_WRITE && !flushed && !route->granted;
	if (route->granted) {
		request->rma.guarded = guarded;
		hold(request, route->granted, length);
		attach(request, route->granted, length);
	}
	transfer.more |= flushed && flush_follows(request);
	wake_keep_probing(peer->engine->worker);
	note_more(peer->engine->worker, flags);
	request->transfers = 1;
	request->sent = peer_start_transfer(peer, &transfer);
	if (unlikely(request->sent != request->length)) {
		request->transfers = !!request->sent;
		round_drain(request);
		return true;
	}
	if (flushed) {
		round_await_flush(request);
		if (round_wants_flush(peer))
			round_flush(peer);
	}
	return true;
}

static NOINLINE bool start_any_at_once(struct peer *peer, const struct access *access)
{
	struct route route;

	return peer->rma.notices < NOTICES_MAX &&
	       rkeys_find(peer, access->key, access->address,
			  access->flags & FI_WRITE ? TERM_WRITE : TERM_READ, &route) &&
	       start_at_once(peer, access, access->flags, &route);
}

ALWAYS_INLINE bool post_at_once(struct peer *peer, const struct access *access)
{
	const struct rkeys *rkeys = &peer->rma.rkeys;
	uint64_t flags = access->flags;
	struct route route;

	if (unlikely(!peer->tx.direct) || unlikely(!peer->rma.flush.rkey) ||
	    unlikely(!request_is_at_hand(peer->engine)))
		return false;
	if (unlikely(!(flags & FI_WRITE) || needs_flush(flags, false)) ||
	    unlikely(rkeys->by_key.count | rkeys->refused.count) ||
	    unlikely(!key_route(peer, access->key, access->address, TERM_WRITE, &route)) ||
	    unlikely(route.terms & TERM_NOTICE_WRITES))
		return start_any_at_once(peer, access);
	route.terms = TERM_WRITE;
	return start_at_once(peer, access, FI_WRITE | FI_TRANSMIT_COMPLETE | (flags & FI_MORE),
			     &route);
}

bool rdma_post_at_once(struct engine *engine, fi_addr_t address, const struct access *access)
{
	size_t last = access->local.iov_len - 1;

	if (unlikely(!load_relaxed(&engine->rma.posts_at_once)) ||
	    (unlikely(last >= REQUEST_COPY_SIZE) &&
	     (access->flags & FI_INJECT || last >= CHUNK_SIZE)))
		return false;
	engine_lock(engine);

	struct peer *peer = routes_peek(&engine->routes, address);
	bool posted = likely(peer) && post_at_once(peer, access);

	engine_unlock(engine);
	return posted;
}

/* The answer to a lookup, with any lease. The request that asked may have moved on since. */
static void take_answer(struct peer *peer, struct granted *lease)
{
	struct request *request = request_first(peer, REQUESTS_CURRENT);
	struct route route;

	if (request && request->state == REQUEST_POSTING && request->serial == peer->rma.lookup) {
		struct wire_segment rest = request_segment(request, request->sent);

		if (lease && lease->key == rest.key &&
		    granted_route(peer, lease, rest.address, request_right(request), &route))
			hold(request, lease, min_size(rest.length, route.length));
		if (!find_route(request, &rest, &route)) {
			request->rma.fruitless = FRUITLESS_ROUNDS_MAX;
			round_drain(request);
		}
	}
	if (lease)
		rkeys_let_go(peer, lease);
	peer->rma.lookup = 0;
	peer_wake(peer);
}

int rdma_on_grant(struct peer *peer, const struct wire_grant *frame, struct payload payload)
{
	bool answers = frame->head.flags & WIRE_LAST;
	bool lease = frame->id && (frame->terms & (TERM_LEASE | TERM_RENEWAL)) == TERM_LEASE;
	struct granted *granted = NULL;

	if (!peer->lanes || (answers ? !peer->rma.lookup : lease || !frame->id))
		return -EPROTO;

	int error = frame->id ? rkeys_add(peer, frame, &granted) : 0;

	if (!error && answers)
		take_answer(peer, lease ? granted : NULL);
	return error;
}

void rdma_flush(struct peer *peer)
{
	if (round_wants_flush(peer))
		round_flush(peer);
	rkeys_move(peer);
}

void rdma_meet(struct peer *peer, uint32_t beacon_rkey)
{
	peer->rma.flush.rkey = beacon_rkey;
	if (beacon_rkey && !peer->engine->ordered)
		store_relaxed(&peer->engine->rma.posts_at_once, true);
}

void rdma_forget(struct peer *peer)
{
	peer->rma.flush = (struct flush){.token = TOKEN_FLUSH};
	peer->rma.lookup = 0;
	peer->rma.notices = peer->rma.repeatable = 0;
	rkeys_clear(peer);
}
