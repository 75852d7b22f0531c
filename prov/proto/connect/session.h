/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* The life of a session: it begins, outlives broken connections, and ends. */
#pragma once

#include "proto/lane/lanes.h"

/* The only way to another state. */
void session_enter(struct peer *peer, enum session_state state);
/* Before it has begun: gives a peer without a connection a new one, or takes that away. */
int session_open_connection(struct peer *peer, enum link_kind kind);
void session_drop_connection(struct peer *peer);
/* What the handshake has told. */
struct beginning {
	uint64_t peer_nonce;
	uint64_t lane;
	uint32_t beacon_rkey;
	struct iovec data; /* an FI_EP_MSG peer's */
};

/* Begins the session on the peer's connection. The peer may be freed. */
void session_begin(struct peer *peer, struct beginning beginning);
/* Starts to end a lane that carries. See link.h for "gently". */
void session_end_lane(struct lane *lane, bool gently);
/* After a lane has stopped carrying. */
void session_miss_lane(struct lane *lane);
/* Makes an open lane the main one. The one before has been settled. */
void session_move(struct lane *lane);
/* Makes a session that has carried nothing one that has yet to begin. */
void session_start_over(struct peer *peer);
/* A dial for a session that has yet to begin has come to nothing: tries again after a pause. */
void session_wait(struct peer *peer);
/* Fails all that involves the peer with a positive error. The peer may be freed. */
void session_end(struct peer *peer, int error);

/* Whether it is an FI_EP_MSG endpoint's, and yet to be accepted. */
static inline bool session_is_call(const struct peer *peer)
{
	return peer == peer->engine->call.partner && !peer->session.peer_nonce;
}

/* The key by which both sides' traces know it. */
static inline uint64_t session_id(const struct session *session)
{
	return session->nonce == session->peer_nonce ? session->nonce
						     : session->nonce ^ session->peer_nonce;
}
