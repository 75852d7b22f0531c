/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* RDMA reads and writes: where their local bytes are, and what became of them. */
#include "base/iov.h"
#include "link/verbs/parts.h"

/* A full send queue must not wrap the 24-bit sequence numbers. */
#define TRANSFER_PSNS_MAX ((size_t)1 << 17)
/* What the packets in a send queue can take, at the smallest MTU. */
#define PACKET_PSNS_MAX (SEND_QUEUE_DEPTH * (BUFFER_SIZE / 256 + 1))

static bool holds_pins(const struct verbs_connection *connection)
{
	for (struct transfer_work *work = connection->oldest_transfer; work; work = work->next)
		if (work->pin)
			return true;
	return false;
}

/* Finds the memory that the adapter will use, and shortens the transfer to fit it. */
static bool stage(struct verbs_connection *connection, struct transfer_work *work)
{
	struct verbs_device *device = connection->link->device;
	struct transfer *transfer = &work->transfer;

	if (transfer->length > LINK_COPIED_MAX) {
		transfer->length = min_size(min_size(transfer->length, device->message_max),
					    TRANSFER_PSNS_MAX << connection->mtu_shift);
		work->pin = cache_acquire(device, transfer->local, &transfer->length,
					  transfer->write ? 0 : IBV_ACCESS_LOCAL_WRITE,
					  transfer->described);
		if (work->pin) {
			work->piece = pin_piece(work->pin, device->base.rail, transfer->local,
						transfer->length);
			return true;
		}
		/* An earlier transfer is about to make room. */
		if (holds_pins(connection))
			return false;
		transfer->length = LINK_COPIED_MAX;
	}
	work->buffer = transfer->write ? buffer_take(connection, transfer->length)
				       : buffer_take_pinned(connection);
	if (!work->buffer)
		return false;
	work->piece = (struct ibv_sge){(uintptr_t)work->buffer->bytes, transfer->length,
				       work->buffer->key};
	if (transfer->write) {
		copy_bytes(work->buffer->bytes, transfer->local, transfer->length);
		work->send_flags = work->buffer->pinned ? 0 : IBV_SEND_INLINE;
	}
	return true;
}

ALWAYS_INLINE struct transfer_work *take_work(struct verbs_connection *connection,
					      const struct transfer *transfer,
					      unsigned int send_flags)
{
	struct transfer_work *work = pool_take(&connection->link->transfer_works);

	work->next = NULL;
	work->connection = connection;
	work->transfer = *transfer;
	work->after = connection->next_number;
	work->send_flags = send_flags;
	work->pin = NULL;
	work->buffer = NULL;
	return work;
}

static NOINLINE size_t post_at_once(struct verbs_connection *connection, size_t length)
{
	post_waiting(connection);
	return length;
}

ALWAYS_INLINE size_t start(struct verbs_connection *connection, struct transfer_work *work,
			   bool waits)
{
	if (connection->transfers++)
		connection->newest_transfer->next = work;
	else
		connection->oldest_transfer = work;
	connection->newest_transfer = work;
	if (!connection->unposted_transfer)
		connection->unposted_transfer = work;
	if (!waits || ++connection->transfers_held == POST_BATCH)
		return post_at_once(connection, work->transfer.length);
	if (list_empty(&connection->holding))
		list_append(&connection->link->holding, &connection->holding);
	return work->transfer.length;
}

static NOINLINE size_t start_any(struct verbs_connection *connection,
				 const struct transfer *transfer)
{
	send_seal(connection);
	if (!connection->sending)
		retire_cancel(connection);
	if (!connection->sending || connection->transfers == TRANSFERS_MAX ||
	    !pool_reserve(&connection->link->transfer_works))
		return 0;

	struct transfer_work *work = take_work(connection, transfer, IBV_SEND_SIGNALED);

	if (stage(connection, work))
		return start(connection, work, transfer->more && !work->pin);
	pool_put(&connection->link->transfer_works, work);
	return 0;
}

size_t verbs_transfer(struct connection *connection, const struct transfer *transfer)
{
	struct verbs_connection *self = connection_of(connection);
	size_t length = transfer->length;

	if (unlikely(length - sizeof(uint64_t) > TINY_WRITE_MAX - sizeof(uint64_t) ||
		     !transfer->write || self->open || !self->sending ||
		     self->transfers >= self->link->tiny_writes_max ||
		     !self->link->transfer_works.free))
		return start_any(self, transfer);

	struct transfer_work *work = take_work(self, transfer, IBV_SEND_INLINE);

	copy_bytes(work->tiny, transfer->local, length);
	work->piece = (struct ibv_sge){(uintptr_t)work->tiny, length, 0};
	return start(self, work, transfer->more);
}

static NOINLINE void unstage(struct transfer_work *work)
{
	struct verbs_connection *connection = work->connection;

	if (work->pin) {
		cache_release(work->pin);
		return;
	}
	if (!work->transfer.write && work->status == TRANSFER_DONE && !connection->closing)
		copy_bytes(work->transfer.local, work->buffer->bytes, work->transfer.length);
	buffer_give(connection, work->buffer);
}

/* Takes the oldest transfer off its connection. The adapter has done with its memory. */
ALWAYS_INLINE struct transfer_work *take_oldest(struct verbs_connection *connection,
						enum transfer_status status)
{
	struct transfer_work *work = connection->oldest_transfer;

	work->status = status;
	if (work->pin || work->buffer)
		unstage(work);
	if (status != TRANSFER_DONE)
		connection->cut_transfers = true;
	connection->oldest_transfer = work->next;
	connection->transfers--;
	return work;
}

/* Its length is now what has moved. */
ALWAYS_INLINE void report(struct verbs_connection *connection, struct transfer_work *work)
{
	struct verbs_link *link = connection->link;

	connection->untaken++;
	work->next = NULL;
	*link->results_end = work;
	link->results_end = &work->next;
}

void transfer_complete(struct verbs_connection *connection, uint32_t wr,
		       enum transfer_status status)
{
	uint32_t last_done = wr - (status != TRANSFER_DONE);
	struct transfer_work *work;

	if (unlikely(connection->refused))
		return;
	while ((work = connection->oldest_transfer) != connection->unposted_transfer &&
	       (int32_t)(work->wr - last_done) <= 0)
		report(connection, take_oldest(connection, TRANSFER_DONE));
	if (unlikely(status == TRANSFER_REFUSED) && work != connection->unposted_transfer &&
	    work->wr == wr) {
		connection->refused = true;
		take_oldest(connection, status)->transfer.length = 0;
		report(connection, work);
	}
	connection->reading = connection->reading && wrs_outstanding(connection);
	if (unlikely(connection->state == CONNECTION_ENDING))
		events_wake(connection->link);
}

void transfer_break(struct verbs_connection *connection)
{
	struct transfer_work **end = &connection->in_doubt;
	bool posted = true;
	bool doubt = false;

	if (!connection->transfers)
		return;
	while (connection->transfers) {
		struct transfer_work *work = connection->oldest_transfer;

		posted = posted && work != connection->unposted_transfer;

		bool unknown = posted && work->transfer.write && !connection->refused;

		doubt |= unknown;
		*end = take_oldest(connection, unknown ? TRANSFER_UNKNOWN : TRANSFER_NOT_RUN);
		end = &work->next;
	}
	connection->unposted_transfer = NULL;
	connection->transfers_held = 0;
	if (!doubt)
		transfer_settle(connection, 0, false);
}

void transfer_settle(struct verbs_connection *connection, uint32_t reach, bool known)
{
	uint32_t posted =
		connection->announces ? connection->writes_announced : psns_posted(connection);
	uint32_t missed = (posted - reach) & PSN_MASK;
	uint32_t reached = posted - missed;

	/* The peer's adapter cannot lack what it has acknowledged, nor have more than was sent. */
	known = known && missed <= posted - connection->in_doubt->start + PACKET_PSNS_MAX;
	while (connection->in_doubt) {
		struct transfer_work *work = connection->in_doubt;
		int32_t taken = (int32_t)(reached - work->start);
		size_t moved = 0;

		if (known && work->status == TRANSFER_UNKNOWN) {
			if (taken > 0 && connection->announces)
				moved = work->transfer.length;
			else if (taken > 0)
				moved = min_size((size_t)taken << connection->mtu_shift,
						 work->transfer.length);
			work->status =
				moved == work->transfer.length ? TRANSFER_DONE : TRANSFER_NOT_RUN;
		}
		connection->in_doubt = work->next;
		work->transfer.length = moved;
		report(connection, work);
	}
	events_wake(connection->link);
}

bool verbs_next_result(struct link *base, struct transfer_result *result)
{
	struct verbs_link *link = link_of(base);
	struct transfer_work *work = link->results;

	if (!work)
		return false;
	link->results = work->next;
	if (!link->results)
		link->results_end = &link->results;
	*result =
		(struct transfer_result){work->transfer.token, work->transfer.length, work->status};
	work->connection->untaken--;
	pool_put(&link->transfer_works, work);
	return true;
}

void transfer_discard_results(struct verbs_connection *connection)
{
	struct verbs_link *link = connection->link;
	struct transfer_work **place = &link->results;

	if (connection->in_doubt)
		transfer_settle(connection, 0, false);
	while (*place) {
		struct transfer_work *work = *place;

		if (work->connection == connection) {
			*place = work->next;
			pool_put(&link->transfer_works, work);
		} else {
			place = &work->next;
		}
	}
	link->results_end = place;
}
