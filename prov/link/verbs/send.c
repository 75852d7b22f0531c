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

void *verbs_reserve(struct connection *base, size_t length)
{
	struct verbs_connection *connection = connection_of(base);
	size_t size = FRAME_PREFIX + length;

	if (connection->open) {
		if (extend(connection, size))
			return connection->open->bytes + connection->open->length + FRAME_PREFIX;
		send_seal(connection);
	}
	if (unlikely(!connection->sending ||
		     distance(connection->peer_consumed, connection->next_number) >= WINDOW))
		return NULL;

	struct buffer *packet = buffer_take(connection, sizeof(struct packet_header) + size);

	if (unlikely(!packet))
		return NULL;
	packet->length = sizeof(struct packet_header);
	connection->open = packet;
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

bool verbs_commit(struct connection *base, size_t length, bool more)
{
	struct verbs_connection *connection = connection_of(base);
	struct buffer *packet = connection->open;
	uint16_t prefix = htole16(length);
	bool held = !list_empty(&connection->holding);

	memcpy(packet->bytes + packet->length, &prefix, sizeof(prefix));
	packet->length += FRAME_PREFIX + length;

	/* A packet that has no room for another such frame gains nothing by waiting. */
	bool roomy = packet->length + FRAME_PREFIX + length <= BUFFER_SIZE;
	/* The frame that ends a run under "more" goes at once, with the rest. */
	bool in_burst = held ? connection->burst >= BURST_PACKETS : behind_burst(connection);

	if (roomy && (more || (in_burst && !connection->promised_more))) {
		connection->promised_more = more;
		if (!held)
			list_append(&connection->link->holding, &connection->holding);
		return true;
	}
	connection->promised_more = false;
	if (held)
		list_detach(&connection->holding);
	seal(connection);
	if (++connection->burst >= BURST_PACKETS)
		connection->burst_time = clock_now();
	return false;
}

void verbs_flush(struct verbs_link *link)
{
	link->epoch++;
	while (unlikely(!list_empty(&link->holding)))
		send_seal(list_first(&link->holding, struct verbs_connection, holding));
}

bool verbs_drained(struct connection *base)
{
	struct verbs_connection *connection = connection_of(base);

	send_seal(connection);
	if (!connection->oldest || connection->peer_consumed == connection->next_number)
		return true;
	if (connection->unsignalled || connection->unposted) {
		connection->signal_due = true;
		post_waiting(connection);
	}
	return false;
}

void verbs_probe(struct connection *base)
{
	struct verbs_connection *connection = connection_of(base);

	if (connection->sending && !connection->signals_pending) {
		connection->signal_due = true;
		post_waiting(connection);
	}
}
