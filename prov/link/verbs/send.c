/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Packs frames into packets, and decides when a packet waits for more. */
#include <endian.h>

#include "base/clock.h"
#include "link/verbs/parts.h"

/*
 * A burst's first frames go out at once. A longer pause than this begins a new burst. The first
 * frame after a push reads no clock, so it may belong to the burst before, and doesn't count.
 */
#define BURST_FRAMES 16
/*
 * A stream is more than so many longer bursts. Fewer frames go at once in a burst that begins just
 * as the stream's next one would: behind a long one, after no more than the usual gap times this.
 */
#define GAP_TOLERANCE 8
#define STREAM_FRAMES 2
#define STREAM_BURSTS 4
#define SHORT_BURST_WEIGHT 2
#define BURST_PAUSE (200 * MICROSECOND)
/* One held frame in so many reads the clock. */
#define HELD_PER_CLOCK 8
/* A push this long after that is late: the caller had stopped sending. */
#define PUSH_LATE (100 * MICROSECOND)
/* The lengths of bursts are forgotten after this many more packets have been held. */
#define BURST_MEMORY 256
/* How long a retired connection goes without a probe, which costs a queue pair. */
#define RETIRED_PROBE_INTERVAL (10 * SECOND)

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
	trace_event(PACKET_OUT, connection->subject, connection->serial,
		    distance(connection->peer_consumed, connection->next_number) + 1,
		    packet->length, connection->next_number);
	connection->next_number++;
	post_waiting(connection);
}

void send_seal(struct verbs_connection *connection)
{
	if (connection->open)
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
	if (unlikely(!self->sending)) {
		retire_cancel(self);
		return NULL;
	}
	if (unlikely(distance(self->peer_consumed, self->next_number) >= CREDITS))
		return NULL;

	struct buffer *packet = buffer_take(self, sizeof(struct packet_header) + size);

	if (unlikely(!packet))
		return NULL;
	packet->length = sizeof(struct packet_header);
	self->open = packet;
	return packet->bytes + sizeof(struct packet_header) + FRAME_PREFIX;
}

static uint64_t burst_bit(const struct verbs_connection *connection)
{
	return UINT64_C(1) << connection->burst % 64;
}

static void burst_end(struct verbs_connection *connection)
{
	if (connection->burst > STREAM_FRAMES && connection->burst <= BURST_FRAMES)
		connection->long_bursts -= min_size(connection->long_bursts, SHORT_BURST_WEIGHT);
	connection->frames_before_pause += connection->burst;
}

/* Behind a push. Pauses, as a busy host makes them, do not make the last burst a short one here. */
ALWAYS_INLINE void burst_begin(struct verbs_connection *connection)
{
	if (unlikely(connection->long_bursts)) {
		burst_end(connection);
		connection->in_step = connection->frames_before_pause > BURST_FRAMES;
		connection->frames_before_pause = 0;
	}
	connection->burst = 0;
}

static void note_gap(struct verbs_connection *connection, uint64_t gap)
{
	if (gap > BURST_PAUSE + GAP_TOLERANCE * connection->usual_gap)
		connection->in_step = false;
	if (!connection->burst) {
		connection->usual_gap = (3 * connection->usual_gap + gap) / 4;
	} else if (gap > BURST_PAUSE) {
		burst_end(connection);
		connection->burst = 0;
	}
}

/* Counts a frame that is not the first since the last push. Returns whether it should wait. */
static bool waits_in_burst(struct verbs_connection *connection, bool first_of_packet)
{
	if (first_of_packet) {
		uint64_t now = clock_now();

		note_gap(connection, now - min_size(now, connection->burst_time));
		connection->burst_time = now;
	} else if (connection->burst % HELD_PER_CLOCK == 0) {
		connection->burst_time = clock_now();
	}
	if (++connection->burst == BURST_FRAMES + 1 && connection->long_bursts < 2 * STREAM_BURSTS)
		connection->long_bursts++;
	if (connection->burst <= (connection->in_step && connection->long_bursts > STREAM_BURSTS
					  ? STREAM_FRAMES
					  : BURST_FRAMES))
		return false;
	if (first_of_packet && ++connection->bursts_held % BURST_MEMORY == 0)
		connection->burst_ends = 0;
	/* Behind the last credit, frames would wait for the peer instead of a push. */
	return !(connection->burst_ends & burst_bit(connection)) ||
	       distance(connection->peer_consumed, connection->next_number) == CREDITS - 1;
}

static NOINLINE bool commit_in_run(struct verbs_connection *connection, size_t length, bool more)
{
	struct buffer *packet = connection->open;
	bool first = packet->length == sizeof(struct packet_header) + FRAME_PREFIX + length;
	/* The frame that ends a run under "more" goes at once, with the rest. */
	bool waits = more || (!connection->promised_more && waits_in_burst(connection, first));

	/* A packet that has no room for another such frame gains nothing by waiting. */
	if (waits && packet->length + FRAME_PREFIX + length <= BUFFER_SIZE) {
		connection->promised_more = more;
		if (list_empty(&connection->holding))
			list_append(&connection->link->holding, &connection->holding);
		return true;
	}
	connection->promised_more = false;
	seal(connection);
	if (!more)
		connection->burst_time = clock_now();
	return false;
}

bool verbs_commit(struct connection *connection, size_t length, bool more)
{
	struct verbs_connection *self = connection_of(connection);
	struct buffer *packet = self->open;
	uint16_t prefix = htole16(length);

	memcpy(packet->bytes + packet->length, &prefix, sizeof(prefix));
	packet->length += FRAME_PREFIX + length;
	if (self->burst_epoch == self->link->epoch)
		return commit_in_run(self, length, more);
	self->burst_epoch = self->link->epoch;
	/* The sender's own push ends a burst, and so does the peer's answer. A timer's does not. */
	if (self->burst_expected == self->expected && self->link->pusher != thread_identity())
		return commit_in_run(self, length, more);
	self->burst_expected = self->expected;
	burst_begin(self);
	if (unlikely(more))
		return commit_in_run(self, length, more);
	seal(self);
	return false;
}

static NOINLINE void push_held(struct verbs_link *link)
{
	while (!list_empty(&link->holding)) {
		struct verbs_connection *connection =
			list_first(&link->holding, struct verbs_connection, holding);

		list_detach(&connection->holding);
		/* A program that computes after a burst tends to send the same one again. */
		if (connection->open && !connection->promised_more &&
		    clock_now() > connection->burst_time + PUSH_LATE)
			connection->burst_ends |= burst_bit(connection);
		connection->promised_more = false;
		if (connection->open)
			seal(connection);
		else
			post_waiting(connection);
	}
}

void verbs_push(struct link *base)
{
	struct verbs_link *link = link_of(base);

	link->epoch += !base->amid_posts;
	link->pusher = thread_identity();
	if (unlikely(!list_empty(&link->holding)))
		push_held(link);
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

	if (self->state == CONNECTION_RETIRED && clock_now() - self->since > RETIRED_PROBE_INTERVAL)
		retire_cancel(self);
	if (self->sending && !self->signals_pending) {
		self->signal_due = true;
		post_waiting(self);
	}
}

void verbs_nudge(struct connection *connection)
{
	struct verbs_connection *self = connection_of(connection);

	send_seal(self);
	self->nudge_due = true;
	post_waiting(self);
}
