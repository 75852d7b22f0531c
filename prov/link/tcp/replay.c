/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Walks a backlog's records. Only a payload can reach from one chunk into the next. */
#include "link/tcp/replay.h"

#include <assert.h>

#include "link/tcp/wire.h"

/* As much as the protocol itself puts into a frame. */
#define PIECE_MAX (8 * KIB)

static_assert(BULK_HEAD_MAX + PIECE_MAX <= LINK_FRAME_MAX, "a piece of payload fits a frame");

static void enter(struct replay *replay, struct chunk *chunk)
{
	*replay = (struct replay){.chunk = chunk};
	if (chunk)
		replay->payload = chunk->continued;
}

/* Moves past the ends of chunks. False at the end of the last. */
static bool has_more(struct replay *replay)
{
	while (replay->chunk && replay->offset == chunk_span(replay->chunk))
		enter(replay, replay->chunk->next);
	return replay->chunk;
}

/* Passes contiguous bytes of the present payload, and returns how many. */
static size_t pass_payload(struct replay *replay, size_t limit)
{
	const struct chunk *chunk = replay->chunk;
	size_t end = replay->offset < chunk->length ? chunk->length : chunk_span(chunk);
	size_t length = min_size(min_size(limit, replay->payload.left), end - replay->offset);

	replay->offset += length;
	replay->payload.left -= length;
	return length;
}

/* Passes a record, or a bulk record up to its payload, and returns how many bytes that is. */
static size_t pass_record(struct replay *replay)
{
	const uint8_t *bytes = replay->chunk->bytes + replay->offset;
	struct bulk_rest *payload = &replay->payload;
	struct bulk_record record;

	memcpy(&record, bytes, RECORD_PREFIX);

	size_t size = RECORD_PREFIX + record.prefix;

	if (record.prefix & RECORD_BULK) {
		memcpy(&record, bytes, sizeof(record));
		*payload = (struct bulk_rest){record.length, record.prefix ^ RECORD_BULK, {0}};
		memcpy(payload->head, bytes + sizeof(record), payload->head_length);
		size = sizeof(record) + payload->head_length;
	}
	replay->offset += size;
	return size;
}

bool replay_start(struct replay *replay, const struct backlog *backlog, uint64_t cursor,
		  uint64_t arrived)
{
	uint64_t at = backlog->oldest_at;
	struct replay place;

	if (cursor > backlog->sent)
		return false;
	enter(&place, backlog->oldest);
	while (has_more(&place) && at < cursor)
		at += place.payload.left ? pass_payload(&place, cursor - at) : pass_record(&place);
	if (at != cursor)
		return false;

	/* A loan that has arrived may have gone back to the application. */
	struct replay ahead = place;

	if (cursor < arrived &&
	    (!has_more(&ahead) || ahead.payload.left || cursor + pass_record(&ahead) <= arrived))
		return false;
	*replay = place;
	return true;
}

/* A piece of a loan is copied to the start of its chunk. The head goes in front of either kind. */
static void cut_payload(struct replay *replay, struct frame *frame)
{
	struct chunk *chunk = replay->chunk;
	const struct bulk_rest *payload = &replay->payload;
	size_t offset = replay->offset;
	size_t length = pass_payload(replay, PIECE_MAX);

	if (offset >= chunk->length) {
		memcpy(chunk->bytes, (char *)chunk->loan.iov_base + (offset - chunk->length),
		       length);
		offset = 0;
	}

	char *piece = (char *)chunk + offsetof(struct chunk, bytes) + offset;

	frame->bytes = memcpy(piece - payload->head_length, payload->head, payload->head_length);
	frame->length = payload->head_length + length;
}

bool replay_next(struct replay *replay, struct frame *frame)
{
	while (has_more(replay)) {
		if (replay->payload.left) {
			cut_payload(replay, frame);
			return true;
		}
		frame->bytes = replay->chunk->bytes + replay->offset + RECORD_PREFIX;
		frame->length = pass_record(replay) - RECORD_PREFIX;
		if (frame->length && !replay->payload.left)
			return true;
	}
	return false;
}
