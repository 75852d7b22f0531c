/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Posts a connection's packets, transfers and credits, in order, as its send queue has room. */
#include <endian.h>
#include <errno.h>

#include "base/log.h"
#include "link/verbs/state.h"

/*
 * Every request, signalled or not, has an entry of the completion queue set aside, since each
 * gives one when the queue pair fails. A connection that is refused has a signal to wait for.
 */
static bool has_room(const struct verbs_connection *connection)
{
	unsigned int outstanding = wrs_outstanding(connection);

	if (unlikely(!connection->sending || connection->read_alone))
		return false;
	return likely(outstanding < OWN_COMPLETIONS) ||
	       (outstanding < SEND_QUEUE_DEPTH && connection->link->shared_completions);
}

/* The request's id has its flags. It counts as posted even if that fails, which ends the pair. */
ALWAYS_INLINE void post(struct verbs_connection *connection, struct ibv_send_wr *wr)
{
	struct ibv_send_wr *refused;

	if (unlikely(wrs_outstanding(connection) >= OWN_COMPLETIONS))
		connection->link->shared_completions--;
	wr->wr_id |= WR_SEND | ++connection->wrs_posted |
		     (uint64_t)connection->next_to_post << WR_NUMBER_SHIFT;
	if (wr->wr_id & WR_SIGNALLED || ++connection->unsignalled == SIGNAL_INTERVAL) {
		wr->wr_id |= WR_SIGNALLED;
		wr->send_flags |= IBV_SEND_SIGNALED;
		connection->unsignalled = 0;
		connection->signals_pending++;
	}

	int error = ibv_post_send(connection->qp, wr, &refused);

	if (unlikely(error)) {
		connection->signals_pending -= !connection->unsignalled;
		log_warn("cannot post a work request: %s", strerror(error));
		connection_fail(connection, -EIO);
	}
}

static uint16_t advertise(struct verbs_connection *connection)
{
	connection->credit_due = false;
	connection->advertised = connection->consumed;
	return connection->consumed;
}

static void post_packet(struct verbs_connection *connection)
{
	struct buffer *packet = connection->unposted;
	struct packet_header header = {.number = htole16(connection->next_to_post++),
				       .consumed = htole16(advertise(connection))};
	struct ibv_sge piece = {(uintptr_t)packet->bytes, packet->length, packet->key};
	struct ibv_send_wr wr = {.wr_id = packet->pinned ? WR_SIGNALLED : 0,
				 .sg_list = &piece,
				 .num_sge = 1,
				 .opcode = IBV_WR_SEND,
				 .send_flags = packet->pinned ? 0 : IBV_SEND_INLINE};

	memcpy(packet->bytes, &header, sizeof(header));
	connection->unposted = packet->next;
	post(connection, &wr);
}

static void post_credit(struct verbs_connection *connection)
{
	struct ibv_send_wr wr = {.opcode = IBV_WR_SEND_WITH_IMM,
				 .imm_data = htobe32(advertise(connection))};

	post(connection, &wr);
}

/* An empty write needs no key and no receive buffer: the peer's adapter alone answers it. */
static void post_signal(struct verbs_connection *connection)
{
	struct ibv_send_wr wr = {.wr_id = WR_SIGNALLED, .opcode = IBV_WR_RDMA_WRITE};

	post(connection, &wr);
}

/*
 * Soft-RoCE can take the acknowledgement of another request for a part of a read, and report
 * success for bytes that never came. There, a read has its send queue to itself.
 */
static bool post_transfer(struct verbs_connection *connection)
{
	struct transfer_work *work = connection->unposted_transfer;
	const struct transfer *transfer = &work->transfer;
	struct buffer *buffer = work->buffer;
	struct ibv_sge piece = {.addr = (uintptr_t)(buffer ? buffer->bytes : transfer->local),
				.length = transfer->length,
				.lkey = buffer ? buffer->key : work->pin->mr->lkey};
	struct ibv_send_wr wr = {
		.wr_id = WR_SIGNALLED | WR_TRANSFER,
		.sg_list = &piece,
		.num_sge = 1,
		.opcode = transfer->write ? IBV_WR_RDMA_WRITE : IBV_WR_RDMA_READ,
		.send_flags = buffer && !buffer->pinned ? IBV_SEND_INLINE : 0,
		.wr.rdma = {.remote_addr = transfer->remote, .rkey = transfer->rkey}};

	if (!transfer->write && connection->link->device->soft_roce) {
		if (connection->unsignalled)
			post_signal(connection);
		if (wrs_outstanding(connection))
			return false;
		connection->read_alone = true;
	} else if (!transfer->write) {
		connection->fence_due |= !transfer->flush;
	} else if (connection->fence_due) {
		/* A write that passed a read would not be safe to repeat if that were refused. */
		wr.send_flags |= IBV_SEND_FENCE;
		connection->fence_due = false;
	}
	connection->unposted_transfer = work->next;
	post(connection, &wr);
	return true;
}

void post_waiting(struct verbs_connection *connection)
{
	while (has_room(connection)) {
		struct transfer_work *work = connection->unposted_transfer;
		bool transfer_next = unlikely(work) && work->after == connection->next_to_post;

		if (connection->unposted && !transfer_next) {
			post_packet(connection);
		} else if (unlikely(connection->credit_due)) {
			post_credit(connection);
		} else if (transfer_next) {
			if (!post_transfer(connection))
				return;
		} else if (unlikely(connection->signal_due)) {
			connection->signal_due = false;
			if (connection->unsignalled || !connection->signals_pending)
				post_signal(connection);
		} else {
			return;
		}
	}
}
