/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* RDMA reads and writes: where their local bytes are, and what became of them. */
#include "link/verbs/state.h"

#define TRANSFERS_MAX 64
/* Up to here a copy costs less than finding a registration. */
#define COPY_MAX (8 * KIB)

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

	if (transfer->length > COPY_MAX) {
		transfer->length = min_size(transfer->length, device->message_max);
		work->pin = cache_acquire(device, transfer->local, &transfer->length,
					  transfer->write ? 0 : IBV_ACCESS_LOCAL_WRITE);
		/* An earlier transfer is about to make room. */
		if (work->pin || holds_pins(connection))
			return work->pin;
		transfer->length = COPY_MAX;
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

	send_seal(self);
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
	post_waiting(self);
	return work->transfer.length;
}

static enum transfer_status judge(struct verbs_connection *connection,
				  const struct transfer_work *work, enum ibv_wc_status status)
{
	if (status == IBV_WC_SUCCESS)
		return TRANSFER_DONE;
	if (status == IBV_WC_REM_ACCESS_ERR) {
		connection->refused = true;
		return TRANSFER_REFUSED;
	}
	if (!work->transfer.write || connection->refused || work == connection->unposted_transfer)
		return TRANSFER_NOT_RUN;
	return TRANSFER_UNKNOWN;
}

void transfer_finish(struct verbs_connection *connection, enum ibv_wc_status status)
{
	struct verbs_link *link = connection->link;
	struct transfer_work *work = connection->oldest_transfer;

	work->status = judge(connection, work, status);
	if (work->pin) {
		cache_release(work->pin);
	} else {
		if (!work->transfer.write && work->status == TRANSFER_DONE && !connection->closing)
			memcpy(work->transfer.local, work->buffer->bytes, work->transfer.length);
		buffer_give(connection, work->buffer);
	}
	if (connection->unposted_transfer == work)
		connection->unposted_transfer = work->next;
	connection->oldest_transfer = work->next;
	connection->transfers--;
	connection->read_alone = false;
	connection->untaken++;
	work->next = NULL;
	*link->results_end = work;
	link->results_end = &work->next;
	if (unlikely(connection->state == CONNECTION_ENDING))
		events_wake(link);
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
	*result = (struct transfer_result){
		work->transfer.token, work->status == TRANSFER_DONE ? work->transfer.length : 0,
		work->status};
	work->connection->untaken--;
	pool_put(&link->transfer_works, work);
	return true;
}

void transfer_discard_results(struct verbs_connection *connection)
{
	struct verbs_link *link = connection->link;
	struct transfer_work **place = &link->results;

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
