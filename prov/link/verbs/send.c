/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Packs frames into packets, and decides when a packet waits for more. */
#include <endian.h>

#include "base/clock.h"
#include "link/verbs/state.h"

/* A burst's first packets go out at once. A longer pause than this begins a new burst. */
#define BURST_PACKETS 3
#define BURST_PAUSE (200 * MICROSECOND)

static size_t capacity(const struct verbs_link *link, const struct buffer *packet)
{
	return packet->pinned ? BUFFER_SIZE : link->inline_size;
}

ALWAYS_INLINE void seal(struct verbs_connection *connection)
{
	struct buffer *packet = connection->open;

	connection->open = NULL;
	packet->next = NULL;
	if (connection->oldest)
		connection->newest->next = packet;
	else
		connection->oldest = packet;
	connection->newest = packet;
	if (!connection->unposted)
		connection->unposted = packet;
	trace_event(PACKET_OUT, connection->subject, 0,
		    distance(connection->peer_consumed, connection->next_number) + 1,
		    packet->length, connection->next_number);
	connection->next_number++;
	post_waiting(connection);
}

void send_seal(struct verbs_connection *connection)
{
	if (!connection->open)
		return;
	list_detach(&connection->holding);
	seal(connection);
}

/* Makes room in the open packet, by moving it to a larger buffer if need be. */
static bool extend(struct verbs_connection *connection, size_t size)
{
	struct buffer *packet = connection->open;

	size += packet->length;
	if (size <= capacity(connection->link, packet))
		return true;

	struct buffer *larger = size <= BUFFER_SIZE ? buffer_take_pinned(connection) : NULL;

	if (!larger)
		return false;
	memcpy(larger->bytes, packet->bytes, packet->length);
	larger->length = packet->length;
	buffer_give(connection, packet);
	connection->open = larger;
	return true;
}

void *verbs_reserve(struct connection *connection, size_t length)
{
	struct verbs_connection *self = connection_of(connection);
	size_t size = FRAME_PREFIX + length;

	if (self->open) {
		if (extend(self, size))
			return self->open->bytes + self->open->length + FRAME_PREFIX;
		send_seal(self);
	}
	if (unlikely(!self->sending || distance(self->peer_consumed, self->next_number) >= CREDITS))
		return NULL;

	struct buffer *packet = buffer_take(self, sizeof(struct packet_header) + size);

	if (unlikely(!packet))
		return NULL;
	packet->length = sizeof(struct packet_header);
	self->open = packet;
	return packet->bytes + sizeof(struct packet_header) + FRAME_PREFIX;
}

/* Whether several sends were posted just now, with no chance for any to be seen to finish. */
static bool behind_burst(struct verbs_connection *connection)
{
	if (connection->burst_epoch != connection->link->epoch) {
		connection->burst_epoch = connection->link->epoch;
		connection->burst = 0;
	}
	if (likely(connection->burst < BURST_PACKETS))
		return false;
	if (clock_now() - connection->burst_time < BURST_PAUSE)
		return true;
	connection->burst = 0;
	return false;
}

bool verbs_commit(struct connection *connection, size_t length, bool more)
{
	struct verbs_connection *self = connection_of(connection);
	struct buffer *packet = self->open;
	uint16_t prefix = htole16(length);
	bool held = !list_empty(&self->holding);

	memcpy(packet->bytes + packet->length, &prefix, sizeof(prefix));
	packet->length += FRAME_PREFIX + length;

	/* A packet that has no room for another such frame gains nothing by waiting. */
	bool roomy = packet->length + FRAME_PREFIX + length <= BUFFER_SIZE;
	/* The frame that ends a run under "more" goes at once, with the rest. */
	bool in_burst = held ? self->burst >= BURST_PACKETS : behind_burst(self);

	if (roomy && (more || (in_burst && !self->promised_more))) {
		self->promised_more = more;
		if (!held)
			list_append(&self->link->holding, &self->holding);
		return true;
	}
	self->promised_more = false;
	if (held)
		list_detach(&self->holding);
	seal(self);
	if (++self->burst >= BURST_PACKETS)
		self->burst_time = clock_now();
	return false;
}

void verbs_push(struct link *base)
{
	struct verbs_link *link = link_of(base);

	link->epoch++;
	while (unlikely(!list_empty(&link->holding)))
		send_seal(list_first(&link->holding, struct verbs_connection, holding));
}

bool verbs_drained(struct connection *connection)
{
	struct verbs_connection *self = connection_of(connection);

	send_seal(self);
	if (!self->oldest || self->peer_consumed == self->next_number)
		return true;
	if (self->unsignalled || self->unposted) {
		self->signal_due = true;
		post_waiting(self);
	}
	return false;
}

void verbs_probe(struct connection *connection)
{
	struct verbs_connection *self = connection_of(connection);

	if (self->sending && !self->signals_pending) {
		self->signal_due = true;
		post_waiting(self);
	}
}
