/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* The life of a lane. connect/ decides when one is made, and what follows its end. */
#pragma once

#include "proto/lane/lanes.h"

/* Who has seen a path fail. */
enum witness {
	WITNESS_LINK,
	WITNESS_PEER,
	WITNESS_OTHER_SESSION,
};

/*
 * For a session that has just begun: its connection becomes its main lane. False when memory has
 * run out.
 */
bool lanes_open(struct peer *peer, uint64_t id, uint32_t beacon_rkey);
/* Closes all connections. The main lane's was the session's. */
void lanes_close(struct peer *peer);
/* Chooses the lanes that take stripes, and shows them. After any change that bears on that. */
void lanes_review(struct peer *peer);
/* PATHS is to go out on every lane. */
void lanes_note_news(struct lanes *lanes);

/* One with a new connection, which counts as DIALLING. */
int lane_open(struct peer *peer, struct way way, uint64_t id, struct lane **lane);
/* A SETTLED one, to answer for a lane that this side does not know. NULL without memory. */
struct lane *lane_open_unknown(struct peer *peer, uint64_t id);
/* Not the main lane, nor one that has carried anything and is not settled. */
void lane_close(struct lane *lane);
/* The only way to another state. SETTLED closes its connection. */
void lane_enter(struct lane *lane, enum lane_state state);
/* Takes note of why it ends, by a negative error. */
void lane_note_cause(struct lane *lane, int error, enum witness witness);
/* Makes an open lane the main one. The one before has been settled. */
void lane_promote(struct lane *lane);

/* These give NULL if there is none. */
struct lane *lane_by_id(const struct lanes *lanes, uint64_t id);
struct lane *lane_by_connection(const struct lanes *lanes, const struct connection *connection);
/* One on that path that is no further than the state. */
struct lane *lane_on_way(const struct lanes *lanes, struct way way, enum lane_state furthest);
struct lane *lane_best_sound(const struct lanes *lanes);
