/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Posts a connection's packets, transfers and credits, in order, as its send queue has room. */
#include <endian.h>
#include <errno.h>

#include "base/log.h"
#include "link/verbs/parts.h"

/*
 * Every request, signalled or not, has an entry of the completion queue set aside, since each
 * gives one when the queue pair fails. A connection that is refused has a signal to wait for.
 */
static bool queue_has_room(const struct verbs_connection *connection)
{
	unsigned int outstanding = wrs_outstanding(connection);

	return likely(outstanding < OWN_COMPLETIONS) ||
	       (outstanding < SEND_QUEUE_DEPTH && connection->link->shared_completions);
}

static bool has_room(const struct verbs_connection *connection)
{
	return likely(connection->sending) && queue_has_room(connection);
}

ALWAYS_INLINE void ask_for_completion(struct verbs_connection *connection, struct ibv_send_wr *wr)
{
	wr->wr_id |= WR_SIGNALLED;
	wr->send_flags |= IBV_SEND_SIGNALED;
	connection->unsignalled = 0;
	connection->signals_pending++;
}

/* The request's id has its flags. It counts as posted even if that fails, which ends the pair. */
ALWAYS_INLINE void count(struct verbs_connection *connection, struct ibv_send_wr *wr)
{
	if (unlikely(wrs_outstanding(connection) >= OWN_COMPLETIONS))
		connection->link->shared_completions--;
	wr->wr_id |= WR_SEND | ++connection->wrs_posted |
		     (uint64_t)connection->next_to_post << WR_NUMBER_SHIFT;
	if (wr->wr_id & WR_SIGNALLED || ++connection->unsignalled > connection->unsignalled_max)
		ask_for_completion(connection, wr);
}

/* Of a request that is not empty. */
static void count_psns(struct verbs_connection *connection, size_t length)
{
	connection->extra_psns += (length - 1) >> connection->mtu_shift;
}

static COLD void note_refusal(struct verbs_connection *connection,
			      const struct ibv_send_wr *refused, int error)
{
	for (; refused; refused = refused->next)
		connection->signals_pending -= !!(refused->wr_id & WR_SIGNALLED);
	log_warn("cannot post a work request: %s", strerror(error));
	connection_fail(connection, -EIO);
}

ALWAYS_INLINE void ring(struct verbs_connection *connection, struct ibv_send_wr *chain)
{
	struct ibv_send_wr *refused = chain;
	int error = ibv_post_send(connection->qp, chain, &refused);

	if (unlikely(error))
		note_refusal(connection, refused, error);
}

ALWAYS_INLINE void post(struct verbs_connection *connection, struct ibv_send_wr *wr)
{
	count(connection, wr);
	ring(connection, wr);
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
	struct ibv_send_wr wr = {.sg_list = &piece,
				 .num_sge = 1,
				 .opcode = IBV_WR_SEND,
				 .send_flags = IBV_SEND_INLINE};

	/* An inline packet is shorter than any MTU. */
	if (unlikely(packet->pinned)) {
		wr.wr_id = WR_SIGNALLED;
		wr.send_flags = 0;
		count_psns(connection, packet->length);
	}
	memcpy(packet->bytes, &header, sizeof(header));
	connection->unposted = packet->next;
	post(connection, &wr);
}

static void post_credit(struct verbs_connection *connection, uint32_t flags,
			unsigned int send_flags)
{
	struct ibv_send_wr wr = {.wr_id = flags ? WR_SIGNALLED : 0,
				 .opcode = IBV_WR_SEND_WITH_IMM,
				 .send_flags = send_flags,
				 .imm_data = htobe32(advertise(connection) | flags)};

	post(connection, &wr);
}

bool post_retirement(struct verbs_connection *connection)
{
	if (!queue_has_room(connection) || connection->reading)
		return false;
	post_credit(connection, IMMEDIATE_RETIRE, 0);
	return true;
}

/* An empty write needs no key and no receive buffer: the peer's adapter alone answers it. */
static void post_signal(struct verbs_connection *connection)
{
	struct ibv_send_wr wr = {.wr_id = WR_SIGNALLED, .opcode = IBV_WR_RDMA_WRITE};

	post(connection, &wr);
}

/*
 * Soft-RoCE can take the acknowledgement of another request for a part of a read, and report
 * success for bytes that never came. There, reads have the send queue to themselves.
 */
static bool may_post(const struct verbs_connection *connection, const struct transfer_work *work)
{
	if (likely(work->transfer.write))
		return !connection->reading;
	return !connection->link->device->soft_roce || connection->reading ||
	       !wrs_outstanding(connection);
}

/* What an inline write with no read before it is spared. Returns more send flags. */
static unsigned int note_transfer(struct verbs_connection *connection,
				  const struct transfer *transfer)
{
	count_psns(connection, transfer->length);
	if (!transfer->write && connection->link->device->soft_roce) {
		connection->reading = true;
	} else if (!transfer->write) {
		connection->fence_due |= !transfer->flush;
	} else if (connection->fence_due) {
		/* A write that passed a read would not be safe to repeat if that were refused. */
		connection->fence_due = false;
		return IBV_SEND_FENCE;
	}
	return 0;
}

ALWAYS_INLINE void describe_transfer(struct verbs_connection *connection,
				     struct transfer_work *work, uint64_t id,
				     struct ibv_send_wr *wr)
{
	work->start = psns_posted(connection);
	work->wr = ++connection->wrs_posted;
	/* Field by field: the rest, which is most of it, is for other operations. */
	wr->wr_id = id | work->wr;
	wr->next = wr + 1;
	wr->sg_list = &work->piece;
	wr->num_sge = 1;
	wr->opcode = IBV_WR_RDMA_WRITE;
	wr->send_flags = work->send_flags;
	wr->wr.rdma.remote_addr = work->transfer.remote;
	wr->wr.rdma.rkey = work->transfer.rkey;
	if (likely(work->send_flags == IBV_SEND_INLINE && !connection->fence_due))
		return;
	if (!work->transfer.write)
		wr->opcode = IBV_WR_RDMA_READ;
	wr->send_flags |= note_transfer(connection, &work->transfer);
	if (wr->send_flags & IBV_SEND_SIGNALED)
		ask_for_completion(connection, wr);
}

/* Immediate data gives each write a completion at the peer, which counts them. */
static NOINLINE void announce_writes(struct verbs_connection *connection, struct ibv_send_wr *wr)
{
	for (struct transfer_work *work = connection->unposted_transfer; wr;
	     work = work->next, wr = wr->next) {
		work->start = connection->writes_announced;
		if (work->transfer.write) {
			wr->opcode = IBV_WR_RDMA_WRITE_WITH_IMM;
			wr->imm_data = 0;
			connection->writes_announced++;
		}
	}
}

/* Posts a chain with one doorbell. Its last completion stands for its small writes. */
static NOINLINE bool post_transfers(struct verbs_connection *connection)
{
	struct verbs_link *link = connection->link;
	struct transfer_work *work = connection->unposted_transfer;
	uint16_t place = connection->next_to_post;
	uint64_t id = WR_TRANSFER | WR_SEND | (uint64_t)place << WR_NUMBER_SHIFT;
	unsigned int shared = link->shared_completions + shared_in_use(connection);
	size_t room =
		min_size(OWN_COMPLETIONS + shared, SEND_QUEUE_DEPTH) - wrs_outstanding(connection);
	struct ibv_send_wr wrs[POST_BATCH];
	struct ibv_send_wr *wr = wrs;

	for (struct ibv_send_wr *end = wrs + min_size(room, POST_BATCH);
	     wr < end && work && work->after == place && may_post(connection, work);
	     work = work->next)
		describe_transfer(connection, work, id, wr++);
	if (wr == wrs) {
		/* A read waits for the queue to empty, which only a completion shows. */
		if (connection->unsignalled) {
			post_signal(connection);
			/* That is a round trip, which the next reads are spared. */
			connection->unsignalled_max = 0;
		}
		return false;
	}
	if (!((--wr)->wr_id & WR_SIGNALLED))
		ask_for_completion(connection, wr);
	wr->next = NULL;
	if (unlikely(connection->announces))
		announce_writes(connection, wrs);
	link->shared_completions = shared - shared_in_use(connection);
	connection->unposted_transfer = work;
	connection->transfers_held = 0;
	ring(connection, wrs);
	return true;
}

void post_waiting(struct verbs_connection *connection)
{
	while (has_room(connection)) {
		struct transfer_work *work = connection->unposted_transfer;
		bool transfer_next = unlikely(work) && work->after == connection->next_to_post;

		if (unlikely(connection->reading)) {
			if (connection->credit_due || !post_transfers(connection))
				return;
		} else if (connection->unposted && !transfer_next) {
			post_packet(connection);
		} else if (unlikely(connection->credit_due)) {
			post_credit(connection, 0, 0);
		} else if (transfer_next) {
			if (!post_transfers(connection))
				return;
		} else if (unlikely(connection->signal_due)) {
			connection->signal_due = false;
			if (connection->unsignalled || !connection->signals_pending)
				post_signal(connection);
		} else if (unlikely(connection->nudge_due)) {
			connection->nudge_due = false;
			post_credit(connection, 0, IBV_SEND_SOLICITED);
		} else {
			return;
		}
	}
}
