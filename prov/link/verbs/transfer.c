/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* RDMA reads and writes: where their local bytes are, and what became of them. */
#include "link/verbs/state.h"

#define TRANSFERS_MAX 64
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
		/* An earlier transfer is about to make room. */
		if (work->pin || holds_pins(connection))
			return work->pin;
		transfer->length = LINK_COPIED_MAX;
	}
	work->buffer = transfer->write ? buffer_take(connection, transfer->length)
				       : buffer_take_pinned(connection);
	if (work->buffer && transfer->write)
		memcpy(work->buffer->bytes, transfer->local, transfer->length);
	return work->buffer;
}

size_t verbs_transfer(struct connection *connection, const struct transfer *transfer)
{
	struct verbs_connection *self = connection_of(connection);
	struct pool *works = &self->link->transfer_works;

	if (unlikely(self->open))
		send_seal(self);
	if (unlikely(!self->sending))
		retire_cancel(self);
	if (!self->sending || self->transfers == TRANSFERS_MAX)
		return 0;

	struct transfer_work *work = pool_get(works);

	if (!work)
		return 0;
	*work = (struct transfer_work){
		.connection = self, .transfer = *transfer, .after = self->next_number};
	if (!stage(self, work)) {
		pool_put(works, work);
		return 0;
	}
	if (self->transfers++)
		self->newest_transfer->next = work;
	else
		self->oldest_transfer = work;
	self->newest_transfer = work;
	if (!self->unposted_transfer)
		self->unposted_transfer = work;
	if (!transfer->more || work->pin || ++self->transfers_held == POST_BATCH)
		post_waiting(self);
	else if (list_empty(&self->holding))
		list_append(&self->link->holding, &self->holding);
	return work->transfer.length;
}

/* Takes the oldest transfer off its connection. The adapter has done with its memory. */
static struct transfer_work *take_oldest(struct verbs_connection *connection,
					 enum transfer_status status)
{
	struct transfer_work *work = connection->oldest_transfer;

	work->status = status;
	if (work->pin) {
		cache_release(work->pin);
	} else {
		if (!work->transfer.write && status == TRANSFER_DONE && !connection->closing)
			memcpy(work->transfer.local, work->buffer->bytes, work->transfer.length);
		buffer_give(connection, work->buffer);
	}
	if (unlikely(status != TRANSFER_DONE))
		connection->cut_transfers = true;
	connection->oldest_transfer = work->next;
	connection->transfers--;
	return work;
}

static void report(struct transfer_work *work, size_t moved)
{
	struct verbs_link *link = work->connection->link;

	work->transfer.length = moved;
	work->connection->untaken++;
	work->next = NULL;
	*link->results_end = work;
	link->results_end = &work->next;
}

void transfer_complete(struct verbs_connection *connection, uint32_t wr,
		       enum transfer_status status)
{
	while (connection->oldest_transfer != connection->unposted_transfer &&
	       !connection->refused && (int32_t)(connection->oldest_transfer->wr - wr) <= 0) {
		connection->refused =
			status == TRANSFER_REFUSED && connection->oldest_transfer->wr == wr;

		struct transfer_work *work =
			take_oldest(connection, connection->refused ? status : TRANSFER_DONE);

		report(work, connection->refused ? 0 : work->transfer.length);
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

void transfer_settle(struct verbs_connection *connection, uint32_t psns, bool known)
{
	uint32_t posted = psns_posted(connection);
	uint32_t missed = (posted - psns) & PSN_MASK;
	uint32_t reached = posted - missed;

	/* The peer's adapter cannot lack what it has acknowledged, nor have more than was sent. */
	known = known && missed <= posted - connection->in_doubt->psn + PACKET_PSNS_MAX;
	while (connection->in_doubt) {
		struct transfer_work *work = connection->in_doubt;
		int32_t taken = (int32_t)(reached - work->psn);
		size_t moved = 0;

		if (known && work->status == TRANSFER_UNKNOWN) {
			if (taken > 0)
				moved = min_size((size_t)taken << connection->mtu_shift,
						 work->transfer.length);
			work->status =
				moved == work->transfer.length ? TRANSFER_DONE : TRANSFER_NOT_RUN;
		}
		connection->in_doubt = work->next;
		report(work, moved);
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
