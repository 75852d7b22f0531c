/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* The life of a session: it begins, outlives broken connections, and ends. */
#pragma once

#include "proto/peer.h"

/* An idle peer. The outcome may come at once, and the peer may then be freed. */
void session_dial(struct peer *peer);
/* Answers a request that is for this engine. */
void session_admit(struct engine *engine, struct link_request *request, const struct hello *hello);
/* Consumes the request. After an error the peer may be freed. */
int session_accept(struct peer *peer, struct link_request *request, const struct hello *hello,
		   const void *data, size_t length);
void session_handle_event(const struct link_event *event);
/* Returns when they next fall due. */
uint64_t sessions_run_timers(struct engine *engine);

/* Makes the peer's connection the session's. data is an FI_EP_MSG peer's. */
void session_connect(struct peer *peer, uint64_t peer_nonce, const void *data, size_t length);
/* The connection has ended, or a dial has come to nothing: tries again after a pause. */
void session_wait(struct peer *peer);
/* Fails all that involves the peer with a positive error. The peer may be freed. */
void session_end(struct peer *peer, int error);
/* Stops listening to the peer now, and ends the session soon. Safe in any handler. */
void session_abort(struct peer *peer, int error);
/* Has sessions_run_timers() look at the peer then; CLOCK_NEVER for not at all. */
void session_set_timer(struct peer *peer, uint64_t due_at);
void session_drop_connection(struct peer *peer);
/* Gives a peer without a connection an idle one on the verbs link. */
int session_open_verbs(struct peer *peer);

/* The key by which both sides' traces know it. */
static inline uint64_t session_id(const struct session *session)
{
	return session->nonce == session->peer_nonce ? session->nonce
						     : session->nonce ^ session->peer_nonce;
}
