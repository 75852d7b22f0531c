/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * Gives the TCP link's parser any stream, cut at any bytes and ended at any, and holds its frames
 * and its cursor against a plain reading of the whole stream.
 */
#include <stdlib.h>
#include <unistd.h>

#include "link/tcp/state.h"
#include "subject.h"

#define SOURCES 2
#define STREAM_MAX (512 * KIB)

struct source {
	struct connection *connection;
	int socket;
	bool ended;
	size_t length;
	size_t written;
	size_t checked;
	const uint8_t *head;
	size_t head_length;
	size_t bulk_left;
	uint8_t stream[STREAM_MAX];
};

static struct source sources[SOURCES];
static struct link *tcp;

static void plug(struct source *source)
{
	int pair[2];

	require(!socketpair(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK, 0, pair));
	source->socket = pair[0];
	tcp_of(source->connection)->socket = pair[1];
	require(!tcp_enter(tcp_of(source->connection), TCP_OPEN));
}

static void add(struct source *source, const void *bytes, size_t length)
{
	length = min_size(length, STREAM_MAX - source->length);
	if (bytes)
		memcpy(source->stream + source->length, bytes, length);
	else
		for (size_t at = source->length; at < source->length + length; at++)
			source->stream[at] = (uint8_t)(at * 7 + (at >> 8));
	source->length += length;
}

static void compose(struct source *source)
{
	uint8_t choice = script_byte();
	uint16_t prefix =
		choice < 240 ? script_word() % (LINK_FRAME_MAX + 1) >> choice % 12 : script_word();
	struct bulk_record bulk = {.prefix = RECORD_BULK | script_byte() % (BULK_HEAD_MAX + 2),
				   .length = script_word()};

	if (choice < 160 || choice >= 240) {
		add(source, &prefix, sizeof(prefix));
		add(source, NULL, prefix);
	} else {
		add(source, &bulk, sizeof(bulk));
		add(source, NULL, (bulk.prefix & ~RECORD_BULK) + bulk.length);
	}
}

static const uint8_t *take(struct source *source, size_t length)
{
	require(length <= source->written - source->checked);
	source->checked += length;
	return source->stream + source->checked - length;
}

static size_t left_of(const struct source *source)
{
	return source->written - source->checked;
}

enum next {
	NEXT_NOTHING,
	NEXT_FRAME,
	NEXT_PAYLOAD,
	NEXT_FAULT
};

/* Passes what carries no bytes of a frame, and says what follows in the part that is written. */
static enum next look(struct source *source, uint16_t *prefix)
{
	struct bulk_record bulk;

	while (!source->bulk_left) {
		if (left_of(source) < sizeof(*prefix))
			return NEXT_NOTHING;
		memcpy(prefix, source->stream + source->checked, sizeof(*prefix));
		if (!*prefix) {
			take(source, sizeof(*prefix));
			continue;
		}
		if (*prefix <= LINK_FRAME_MAX)
			return left_of(source) < sizeof(*prefix) + *prefix ? NEXT_NOTHING
									   : NEXT_FRAME;
		if (*prefix <= RECORD_BULK || *prefix > RECORD_BULK + BULK_HEAD_MAX)
			return NEXT_FAULT;
		source->head_length = *prefix - RECORD_BULK;
		if (left_of(source) < sizeof(bulk) + source->head_length)
			return NEXT_NOTHING;
		memcpy(&bulk, source->stream + source->checked, sizeof(bulk));
		if (!bulk.length)
			return NEXT_FAULT;
		source->head = take(source, sizeof(bulk) + source->head_length) + sizeof(bulk);
		source->bulk_left = bulk.length;
	}
	return left_of(source) ? NEXT_PAYLOAD : NEXT_NOTHING;
}

static void check_payload(struct source *source, const void *head, const void *bytes, size_t length)
{
	require(length && length <= source->bulk_left);
	require(!memcmp(head, source->head, source->head_length));
	require(!memcmp(bytes, take(source, length), length));
	source->bulk_left -= length;
}

static void check_frame(const struct frame *frame)
{
	struct source *source = frame->owner;
	uint16_t prefix = 0;
	enum next next = look(source, &prefix);

	if (next == NEXT_PAYLOAD) {
		check_payload(source, frame->bytes,
			      (const char *)frame->bytes + source->head_length,
			      frame->length - source->head_length);
		return;
	}
	require(next == NEXT_FRAME && frame->length == prefix);
	require(!memcmp(frame->bytes, take(source, sizeof(prefix) + prefix) + sizeof(prefix),
			prefix));
}

static void fill_gap(const struct frame *head)
{
	struct source *source = head->owner;
	size_t room = script_word();
	void *place = malloc(room + 1);
	size_t length = tcp->type->bulk->fill(tcp, (struct iovec){place, room});

	if (length) {
		require(length <= room && look(source, &(uint16_t){0}) == NEXT_PAYLOAD);
		require(head->length == source->head_length);
		check_payload(source, head->bytes, place, length);
	}
	free(place);
}

/* Sometimes it leaves a frame, as the protocol does when it has no memory. */
static bool poll_link(bool hesitant)
{
	const struct link_type *type = tcp->type;
	struct link_event event;
	struct frame frame;
	bool worked = type->poll(tcp);

	for (bool more = worked; more;) {
		for (; type->peek(tcp, &frame); type->consume(tcp)) {
			if (hesitant && script_byte() > 200)
				return true;
			check_frame(&frame);
		}
		more = type->bulk->next_gap(tcp, &frame);
		if (more)
			fill_gap(&frame);
	}
	while (type->next_event(tcp, &event)) {
		struct source *source = event.connection->owner;
		bool lost = event.type == LINK_LOST;

		require(!source->ended);
		require(look(source, &(uint16_t){0}) == (lost ? NEXT_FAULT : NEXT_NOTHING));
		require(lost ||
			(source->socket < 0 && type->cursor(event.connection) == source->checked));
		source->ended = true;
	}
	return worked;
}

static void write_some(struct source *source, size_t limit)
{
	ssize_t length = send(source->socket, source->stream + source->written,
			      min_size(limit, source->length - source->written), MSG_NOSIGNAL);

	source->written += length > 0 ? length : 0;
}

static void hang_up(struct source *source)
{
	if (source->socket >= 0)
		close(source->socket);
	source->socket = -1;
}

static void step(void)
{
	uint8_t choice = script_byte();
	struct source *source = &sources[choice / 16 % SOURCES];

	choice %= 16;
	if (choice < 5)
		compose(source);
	else if (choice < 10)
		write_some(source, choice < 8 ? (size_t)script_word() >> script_byte() % 16 : MIB);
	else if (choice < 15)
		poll_link(choice == 14);
	else if (script_byte() < 64)
		hang_up(source);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	const struct link_type *type = &tcp_link_type;
	struct link_device *device;

	script_open(data, size);
	require(!type->device_open(&(struct address){0}, NULL, &device));
	require(!type->open(device, (struct trace_subject){0}, &tcp));
	for (struct source *source = sources; source < sources + SOURCES; source++) {
		memset(source, 0, offsetof(struct source, stream));
		require(!type->connection_open(tcp, source, (struct trace_subject){0},
					       &source->connection));
		plug(source);
	}
	while (script_has_more())
		step();
	/* Not every poll looks at every connection. */
	for (int idle = 0; idle < 8;)
		idle = poll_link(false) ? 0 : idle + 1;
	for (struct source *source = sources; source < sources + SOURCES; source++) {
		require(source->ended || look(source, &(uint16_t){0}) == NEXT_NOTHING);
		hang_up(source);
		type->connection_close(source->connection);
	}
	type->close(tcp);
	type->device_close(device);
	return 0;
}
