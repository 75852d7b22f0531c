/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * The paths between two hosts and the connections on them, as data. docs/paths.md explains. A peer
 * has these from the beginning of a session on a link that resumes until its end.
 */
#pragma once

#include "proto/state/peer.h"

/* Which path: a kind of link, and the positions of the two interfaces. */
struct way {
	uint8_t kind;
	uint8_t own;
	uint8_t remote;
};

struct path {
	struct way way;
	bool proven; /* it is known to lead to the peer */
	int error;   /* negative, of its last dial or lane; 0 while there is hope for it */
	struct address to;
	uint32_t speed;
	uint64_t refused_at; /* since when all its dials have been refused */
	uint64_t backoff;    /* while no path works */
	uint64_t retry_at;
	uint64_t rest; /* while another does */
	uint64_t rest_until;
};

/* X(NAME, the states that may follow). docs/paths.md draws them. */
#define LANE_STATES(X)                                \
	X(DIALLING, TO(JOINING) | TO(SETTLED))        \
	X(JOINING, TO(OPEN) | TO(ENDING) | TO(ENDED)) \
	X(OPEN, TO(ENDING) | TO(ENDED))               \
	X(ENDING, TO(ENDED))                          \
	X(ENDED, TO(SETTLED))                         \
	X(SETTLED, 0)

enum lane_state {
#define X(name, ...) LANE_##name,
	LANE_STATES(X)
#undef X
};

/* What a lane's stripes have achieved lately. */
struct gauge {
	uint64_t bytes;
	uint64_t time;
	uint64_t idle_at; /* when its last stripe was done */
};

struct lane {
	struct list node;
	struct peer *peer;
	struct connection *connection; /* NULL once it is settled */
	struct worker_link *link;
	struct way way;
	enum lane_state state;
	uint64_t id;
	uint64_t since;
	uint64_t opened_at; /* 0 if it never was open */
	uint32_t beacon_rkey;
	uint8_t mac[MAC_SIZE]; /* of its hello */

	bool spoken; /* PATHS has been sent on it */
	bool told;   /* and nothing has changed since */
	bool heard;  /* PATHS has come on it since a path last failed */
	bool stripes;
	uint32_t speed; /* its path's */
	struct gauge gauge;

	uint8_t error; /* as its record says */
	bool failure_noted;
	bool has_peer_cursor;
	bool peer_has_cursor;
	bool peer_has_forgotten;
	uint64_t cursor;
	uint64_t peer_cursor;
};

struct lanes {
	struct list all; /* the best first */
	unsigned int count;
	struct lane *main;  /* has session.connection, also from its end until another takes over */
	struct list resend; /* frames that go before all others */

	struct path *paths; /* the best first */
	unsigned int path_count;
	bool paired;	 /* the peer's listeners are known */
	bool was_silent; /* some path has been, since a main lane was last open */

	struct list striped;
	unsigned int striped_count;
	unsigned int rail_count; /* of lanes that take stripes */
	bool wants_rails;

	uint32_t steps; /* tx.steps, as it was first seen at active_at */
	uint64_t active_at;
	uint64_t probed_at;
};

#define for_each_lane(lanes, item) list_for_each (&(lanes)->all, struct lane, item, node)
/* The body may close the lane. */
#define for_each_lane_safe(lanes, lane) list_for_each_safe (&(lanes)->all, struct lane, lane, node)
#define for_each_path(lanes, path)                                                            \
	for (struct path *path = (lanes)->paths; path < (lanes)->paths + (lanes)->path_count; \
	     path++)

static inline bool way_equal(struct way a, struct way b)
{
	return a.kind == b.kind && a.own == b.own && a.remote == b.remote;
}

static inline bool way_has_rdma(struct way way)
{
	return link_types[way.kind]->rdma;
}

/* Lower is better. Both sides find the same. */
static inline uint32_t way_rank(const struct peer *peer, struct way way)
{
	bool leads = peer->session.nonce > peer->session.peer_nonce;

	return way.kind << 16 | (way.own + way.remote) << 8 | (leads ? way.own : way.remote);
}

/* Whether it is the path's fault, and not a peer's decision or an access that was refused. */
static inline bool is_path_failure(int error)
{
	return error == -ETIMEDOUT || error == -ENODEV;
}

/* Whether its dial has yet to leave this host, through no fault of the path. */
static inline bool lane_is_held(const struct lane *lane)
{
	return lane->state == LANE_DIALLING && link_holds_dial(lane->connection);
}

static inline bool lane_carries(const struct lane *lane)
{
	return lane->state == LANE_JOINING || lane->state == LANE_OPEN;
}

/* Whether it could take the session's frames now. */
static inline bool lane_is_sound(const struct lane *lane)
{
	return lane->state == LANE_OPEN && lane->heard;
}
