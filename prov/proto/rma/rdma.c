/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * An access whose windows are all granted becomes RDMA transfers. If a window is revoked under it,
 * or a transfer is refused or never runs, it returns to the queue: frames carry the rest, and the
 * target then names any fault. A write with CQ data ends the same way, with only its data left.
 */
#include "proto/rma/rdma.h"

#include "base/iov.h"
#include "base/log.h"
#include "proto/rma/rkeys.h"
#include "proto/state/stream.h"

/* Below this, a write with CQ data is cheaper in frames than with one more round trip. */
#define WRITE_WITH_DATA_MIN (64 * KIB)

static uint32_t rights_of(const struct request *request)
{
	return request->flags & FI_WRITE ? FI_REMOTE_WRITE : FI_REMOTE_READ;
}

static bool is_granted(const struct request *request, struct fi_rma_iov rest)
{
	do {
		const struct granted *granted =
			rkeys_find(request->peer, rest.key, rest.addr, rights_of(request));

		if (!granted)
			return false;

		size_t length =
			min_size(rest.len, granted->window.length - (rest.addr - granted->start));

		rest.addr += length;
		rest.len -= length;
	} while (rest.len);
	return true;
}

bool rdma_suits(const struct request *request)
{
	if (!request->peer->rma.rkeys.count || request->returns || !request->length ||
	    (request->flags & FI_REMOTE_CQ_DATA && request->length < WRITE_WITH_DATA_MIN))
		return false;
	for (size_t i = 0; i < request->remote_count; i++)
		if (!is_granted(request, request->remote[i]))
			return false;
	return true;
}

/* RDMA takes the request no further. It returns to the queue once its transfers have results. */
static void drain(struct request *request)
{
	if (request->state != REQUEST_DRAINING)
		request_enter(request, REQUEST_DRAINING);
	if (request->transfers)
		return;
	if (request->error) {
		log_warn("the connection to %s broke during a write, which may or may not have "
			 "taken effect",
			 peer_name(request->peer).text);
		request_finish(request, request->error);
		return;
	}
	request->sent = request->moved;
	request->flush = 0;
	request->returns++;
	request_enter(request, REQUEST_QUEUED);
}

/* Returns false if the window of its next bytes has been revoked. */
static bool plan_transfer(struct request *request, struct transfer *transfer)
{
	struct wire_segment segments[IOV_LIMIT];
	const struct wire_segment *remote = segments;

	stream_segments(request, request->sent, segments);
	while (!remote->length)
		remote++;

	const struct granted *granted =
		rkeys_find(request->peer, remote->key, remote->address, rights_of(request));

	if (!granted)
		return false;

	struct iovec local = iov_piece(request->iov, request->iov_count, request->sent);
	uint64_t offset = remote->address - granted->start;

	*transfer = (struct transfer){.write = request->flags & FI_WRITE,
				      .local = local.iov_base,
				      .length = min_size(min_size(local.iov_len, remote->length),
							 granted->window.length - offset),
				      .remote = granted->window.address + offset,
				      .rkey = granted->window.rkey,
				      .token = request};
	return true;
}

/* Returns the length that has started, or 0. */
static size_t start_transfer(struct peer *peer, const struct transfer *transfer)
{
	size_t length = peer_link(peer)->rdma->transfer(peer->session.connection, transfer);

	if (length)
		peer_note_step(peer);
	else
		peer_stall(peer);
	return length;
}

/* An acknowledgement by the peer's adapter doesn't prove that a write is visible. */
static bool needs_flush(uint64_t flags)
{
	return flags & FI_WRITE && !(flags & FI_REMOTE_CQ_DATA) &&
	       (flags & FI_DELIVERY_COMPLETE ||
		!(flags & (FI_INJECT_COMPLETE | FI_TRANSMIT_COMPLETE)));
}

bool rdma_post(struct request *request)
{
	struct peer *peer = request->peer;
	struct flush *flush = &peer->rma.flush;
	struct transfer transfer;

	while (request->sent < request->length) {
		if (!plan_transfer(request, &transfer)) {
			drain(request);
			return true;
		}

		size_t length = start_transfer(peer, &transfer);

		if (!length)
			return false;
		/* Not before: one that the link has not touched must hold nothing back. */
		if (request->state == REQUEST_QUEUED)
			request_enter(request, REQUEST_POSTING);
		request->sent += length;
		request->transfers++;
	}
	if (needs_flush(request->flags)) {
		request->flush = flush->started + 1;
		flush->wanted = max_size(flush->wanted, request->flush);
	}
	request_enter(request, REQUEST_POSTED);
	return true;
}

void rdma_take_result(struct request *request, const struct transfer_result *result)
{
	request->transfers--;
	request->moved += result->length;
	if (result->status == TRANSFER_UNKNOWN)
		request->error = FI_ECONNABORTED;

	bool whole = request->moved == request->length;

	if (result->status != TRANSFER_DONE || request->state == REQUEST_DRAINING ||
	    (whole && request->flags & FI_REMOTE_CQ_DATA))
		drain(request);
	else if (whole && request->flush)
		request_enter(request, REQUEST_FLUSHING);
	else if (whole)
		request_finish(request, 0);
}

void rdma_flush(struct peer *peer)
{
	struct flush *flush = &peer->rma.flush;

	flush->started += start_transfer(peer, &(struct transfer){.flush = true,
								  .local = &flush->byte,
								  .length = 1,
								  .remote = flush->address,
								  .rkey = flush->rkey,
								  .token = flush});
}

void rdma_take_flush_result(struct peer *peer, const struct transfer_result *result)
{
	struct flush *flush = &peer->rma.flush;

	if (result->status == TRANSFER_DONE)
		flush->finished++;
	else
		flush->started--;
	for (struct request *request; (request = request_first(peer, REQUESTS_FLUSHING)) &&
				      request->flush <= flush->finished;)
		request_finish(request, 0);
	if (result->status == TRANSFER_REFUSED) {
		log_warn("%s gave an rkey for flushing that its adapter refuses",
			 peer_name(peer).text);
		peer_abort(peer, EPROTO);
	}
	if (rdma_wants_flush(peer))
		peer_wake(peer);
}

uint32_t rdma_introduce(const struct domain *domain, enum link_kind kind)
{
	struct link_device *device = domain->devices[kind];
	uint64_t address;
	uint32_t rkey = 0;

	if (device && device->type->rdma)
		device->type->rdma->flush_target(device, &address, &rkey);
	return rkey;
}

void rdma_meet(struct peer *peer, uint32_t introduction)
{
	if (introduction)
		peer->rma.flush.rkey = introduction;
}

void rdma_forget(struct peer *peer)
{
	peer->rma.flush = (struct flush){.token = TOKEN_FLUSH};
	rkeys_clear(peer);
}
