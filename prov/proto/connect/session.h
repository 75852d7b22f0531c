/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* The life of a session: it begins, outlives broken connections, and ends. */
#pragma once

#include "proto/state/peer.h"

/* The only way to another state. */
void session_enter(struct peer *peer, enum session_state state);
/* Gives a peer without a connection an idle one on a link of that kind. */
int session_open_connection(struct peer *peer, enum link_kind kind);
void session_drop_connection(struct peer *peer);
/* Makes the peer's connection the session's. data is an FI_EP_MSG peer's. */
void session_connect(struct peer *peer, uint64_t peer_nonce, const void *data, size_t length);
/* The connection has ended, or a dial has come to nothing: tries again after a pause. */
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
