/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * Merges the processes by time. One whose next event is an arrival waits for the departure, and
 * if that came from another host, its own host's clock is put forward by the difference.
 */
#include "weft/trace/replay.h"

#include <stdlib.h>

#include "weft/output.h"
#include "weft/trace/cursor.h"
#include "weft/trace/progress.h"

/* Leaves room for a slice of 1 ns around each event. */
#define SPACING 2

struct player {
	struct cursor cursor;
	uint64_t earliest;	 /* for its next event */
	struct channel *awaited; /* or NULL */
	bool impatient;		 /* waiting for this event's departure would never end */
};

struct replay {
	struct trace *trace;
	struct player *players;
	struct heap ready;
	size_t waiting;
	uint64_t now;
	uint64_t played;
};

static uint64_t next_time(const struct player *player)
{
	return host_time(player->cursor.process->host, player->cursor.event.time);
}

static void make_ready(struct replay *replay, struct player *player)
{
	heap_add(&replay->ready, next_time(player), player->cursor.process->index, player);
}

static bool must_wait(const struct player *player)
{
	const struct cursor *cursor = &player->cursor;

	if (cursor->event.type != TRACE_MESSAGE_IN || !cursor->peer || player->impatient)
		return false;

	const struct channel *channel = cursor->peer->in;

	return channel_end_has(&channel->sender, cursor->event.number) &&
	       (uint32_t)(cursor->event.number - channel->sender.first) >= channel->replayed;
}

static void release(struct replay *replay, struct channel *channel, const struct host *sender)
{
	for (size_t i = channel->waiting.count; i--;) {
		struct player *player = channel->waiting.items[i];
		struct host *host = player->cursor.process->host;

		if (must_wait(player))
			continue;
		if (sender && host != sender && next_time(player) < replay->now)
			host->offset += (double)(replay->now - next_time(player));
		if (sender)
			player->earliest = max_size(player->earliest, replay->now + 1);
		player->awaited = NULL;
		channel->waiting.items[i] = channel->waiting.items[--channel->waiting.count];
		replay->waiting--;
		make_ready(replay, player);
	}
}

/* Only a damaged trace has arrivals that wait for each other. */
static void release_one(struct replay *replay)
{
	struct player *player = replay->players;

	while (!player->awaited)
		player++;
	player->impatient = true;
	release(replay, player->awaited, NULL);
}

static bool advance(struct replay *replay, struct player *player)
{
	struct cursor *cursor = &player->cursor;

	player->impatient = false;
	if (!cursor_next(cursor))
		return false;
	if (cursor->peer)
		peer_follow(replay->trace, cursor->peer, &cursor->event);
	return true;
}

static bool play(struct replay *replay, struct player *player, step_visitor *visit, void *argument)
{
	const struct cursor *cursor = &player->cursor;
	struct step step = {
		.event = cursor->event, .endpoint = cursor->endpoint, .peer = cursor->peer};

	replay->now = max_size(max_size(replay->now, player->earliest), next_time(player));
	player->earliest = replay->now + SPACING;
	step.event.time = replay->now;
	step.origin =
		(struct origin){cursor->process, cursor->offset, replay->now, cursor->event.thread};
	track_begin(replay->trace, &step);

	bool more = visit(&step, argument);

	track_end(replay->trace, &step);
	progress_step("working", ++replay->played, replay->trace->events);

	/* The next event may begin another session. */
	struct channel *sent =
		step.event.type == TRACE_MESSAGE_OUT && step.peer ? step.peer->out : NULL;

	if (advance(replay, player))
		heap_raise_first(&replay->ready, next_time(player));
	else
		heap_remove_first(&replay->ready);
	if (sent) {
		sent->replayed++;
		release(replay, sent, cursor->process->host);
	}
	return more && !cursor->failed;
}

static bool play_all(struct replay *replay, step_visitor *visit, void *argument)
{
	while (replay->ready.count || replay->waiting) {
		if (!replay->ready.count)
			release_one(replay);

		struct player *player = replay->ready.entries[0].item;

		if (next_time(player) > replay->ready.entries[0].key) {
			/* Its host's clock has been put forward. */
			heap_raise_first(&replay->ready, next_time(player));
		} else if (must_wait(player)) {
			heap_remove_first(&replay->ready);
			player->awaited = player->cursor.peer->in;
			vector_add(&player->awaited->waiting, player);
			replay->waiting++;
		} else if (!play(replay, player, visit, argument)) {
			return false;
		}
	}
	return true;
}

bool trace_replay(struct trace *trace, step_visitor *visit, void *argument)
{
	size_t count = trace->processes.count;
	struct replay replay = {.trace = trace, .players = allocate(count, sizeof(struct player))};
	bool good = true;

	track_open(trace);
	for (size_t i = 0; i < count; i++) {
		struct player *player = &replay.players[i];

		player->cursor.trace = trace;
		player->cursor.process = trace->processes.items[i];
		if (advance(&replay, player))
			make_ready(&replay, player);
		good &= !player->cursor.failed;
	}
	good = good && play_all(&replay, visit, argument);
	progress_end();
	trace->duration = replay.now;
	for (size_t i = 0; i < count; i++)
		cursor_close(&replay.players[i].cursor);
	free(replay.players);
	free(replay.ready.entries);
	return good;
}
