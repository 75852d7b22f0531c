/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * Each PATHS says all that its sender has to say, so one that is lost with its lane, or overtaken
 * by a later one, does no harm.
 */
#include "proto/lane/news.h"

#include "proto/lane/lane.h"
#include "proto/lane/path.h"

/* This side's own, and answers for those of the peer's that it does not know. */
#define RECORDS_MAX (4 * WIRE_LANES_MAX)

struct news {
	size_t listener_count;
	size_t record_count;
	struct wire_listener listeners[LISTENERS_MAX];
	struct wire_record records[RECORDS_MAX];
};

_Static_assert(sizeof(struct wire_paths) + sizeof(struct news) <= LINK_FRAME_MAX,
	       "PATHS takes one frame");

static bool is_final(const struct lane *lane)
{
	return lane->has_peer_cursor && lane->peer_has_cursor;
}

static void compose(struct peer *peer, struct news *news)
{
	news->listener_count = paths_list_listeners(peer->engine, news->listeners);
	news->record_count = 0;
	for_each_lane (peer->lanes, lane) {
		uint8_t flags = (lane->has_peer_cursor ? RECORD_HAS_CURSOR : 0) |
				(is_final(lane) ? RECORD_FINAL : 0);

		if (lane->state >= LANE_ENDED && !lane->peer_has_forgotten)
			news->records[news->record_count++] =
				(struct wire_record){lane->id, lane->cursor, flags, lane->error};
	}
}

static void tell(struct lane *lane, const struct news *news)
{
	const struct link_type *type = lane->connection->type;
	struct wire_paths head = {{WIRE_PATHS, 0, news->listener_count},
				  lane->id,
				  device_beacon_rkey(lane->link->device)};
	size_t listeners = news->listener_count * sizeof(*news->listeners);
	size_t records = news->record_count * sizeof(*news->records);
	uint8_t *frame = type->reserve(lane->connection, sizeof(head) + listeners + records);

	if (!frame)
		return;
	frame = mempcpy(frame, &head, sizeof(head));
	memcpy(mempcpy(frame, news->listeners, listeners), news->records, records);
	if (type->commit(lane->connection, sizeof(head) + listeners + records, false))
		type->push(lane->link->link);
	lane->spoken = lane->told = true;
}

bool news_tell(struct peer *peer)
{
	struct news news = {.listener_count = SIZE_MAX};
	bool open_told = true;
	bool all_told = true;

	for_each_lane (peer->lanes, lane) {
		if (!lane_carries(lane))
			continue;
		if (!lane->told) {
			if (news.listener_count == SIZE_MAX)
				compose(peer, &news);
			tell(lane, &news);
		}
		all_told &= lane->told;
		open_told &= lane->told || lane->state != LANE_OPEN;
	}
	/* If a last record is lost with its lane, the peer asks again on another. */
	for_each_lane_safe (peer->lanes, lane)
		if (lane->state == LANE_SETTLED && is_final(lane) &&
		    (open_told || lane->peer_has_forgotten))
			lane_close(lane);
	return all_told;
}

static int answer_for_unknown(struct peer *peer, uint64_t id)
{
	if (peer->lanes->count >= RECORDS_MAX)
		return -EPROTO;

	struct lane *lane = lane_open_unknown(peer, id);

	if (!lane)
		return -ENOMEM;
	lane->has_peer_cursor = lane->peer_has_cursor = true;
	lanes_note_news(peer->lanes);
	return 0;
}

static int take_record(struct peer *peer, const struct wire_record *record)
{
	struct lane *lane = lane_by_id(peer->lanes, record->lane);
	bool final = record->flags & RECORD_FINAL;
	bool acknowledges = record->flags & RECORD_HAS_CURSOR;

	if (final && !acknowledges)
		return -EPROTO;
	if (!lane)
		return final ? 0 : answer_for_unknown(peer, record->lane);
	if (acknowledges && lane->state < LANE_ENDED)
		return -EPROTO;
	if (lane->state >= LANE_ENDED && !final &&
	    (!lane->has_peer_cursor || acknowledges > lane->peer_has_cursor))
		lanes_note_news(peer->lanes);
	if (!lane->has_peer_cursor)
		lane->peer_cursor = record->cursor;
	lane->has_peer_cursor = true;
	lane->peer_has_cursor |= acknowledges;
	lane->peer_has_forgotten |= final;
	lane_note_cause(lane, -record->error, WITNESS_PEER);
	return 0;
}

static void hear_on(struct lane *lane, uint32_t beacon_rkey)
{
	if (beacon_rkey && way_has_rdma(lane->way))
		lane->beacon_rkey = beacon_rkey;
	lane->heard = true;
	lane->told &= lane->spoken;
	if (lane->state == LANE_JOINING)
		lane_enter(lane, LANE_OPEN);
}

int news_on_paths(struct peer *peer, const struct wire_paths *frame, struct payload payload)
{
	struct lanes *lanes = peer->lanes;
	size_t listeners = frame->head.number * sizeof(struct wire_listener);

	if (!lanes || frame->head.number > LISTENERS_MAX || payload.length < listeners ||
	    (payload.length - listeners) % sizeof(struct wire_record))
		return -EPROTO;

	int error = 0;

	if (!lanes->paired)
		error = paths_pair(peer, (const struct wire_listener *)payload.bytes,
				   frame->head.number);
	lanes->paired = !error;
	for (size_t at = listeners; !error && at < payload.length; at += sizeof(struct wire_record))
		error = take_record(peer, (const struct wire_record *)(payload.bytes + at));

	struct lane *lane = lane_by_id(lanes, frame->lane);

	if (!error && lane && lane_carries(lane))
		hear_on(lane, frame->beacon_rkey);
	lanes_review(peer);
	peer_set_timer(peer, 0);
	return error;
}
