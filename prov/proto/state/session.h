/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* The session part of a peer, and an FI_EP_MSG engine's connection. Only connect/ writes them. */
#pragma once

#include "base/clock.h"
#include "proto/state/wire_handshake.h"

#define BACKOFF_FIRST (500 * MICROSECOND)
#define BACKOFF_MAX (100 * MILLISECOND)
#define SILENCE_GRAIN (10 * MILLISECOND)

/* X(NAME, the states that may follow). docs/architecture.md draws them. */
#define SESSION_STATES(X)                                                  \
	X(IDLE, TO(IDLE) | TO(DIALLING) | TO(CONNECTED))                   \
	X(DIALLING, TO(IDLE) | TO(DIALLING) | TO(WAITING) | TO(CONNECTED)) \
	X(WAITING, TO(IDLE) | TO(DIALLING) | TO(WAITING) | TO(CONNECTED))  \
	X(CONNECTED, TO(IDLE) | TO(RESUMING))                              \
	X(RESUMING, TO(IDLE) | TO(WAITING) | TO(RESUMING) | TO(CONNECTED))

enum session_state {
#define X(name, ...) SESSION_##name,
	SESSION_STATES(X)
#undef X
};

/* How a session that has yet to begin is faring on the links. */
struct search {
	int16_t errors[LINK_KINDS]; /* why each was passed over in this round, or 0 */
	uint8_t chosen;		    /* the link on which the peer has answered a scout */
	uint8_t silences;
	uint8_t answers; /* on a worse link, each of which has sent the search back */
	uint64_t limit;	 /* the peer's silence at which the scout that is out is given up */
};

/* The dialler's part in a challenge and response. */
struct proof {
	struct challenge challenge;
	bool challenged; /* it is yet to be used */
	bool refused;	 /* the last proof was, perhaps only for its challenge's age */
	uint8_t mac[MAC_SIZE];
};

/* The two nonces name a session, which lasts across the connections that carry it. */
struct session {
	struct connection *connection; /* its main lane's, where it has lanes */
	struct worker_link *link;      /* of that connection */
	uint8_t rail;		       /* the peer's interface there, or 0 without RDMA */
	enum session_state state;
	bool parting; /* it may be about to be ended on purpose */
	uint64_t nonce;
	uint64_t peer_nonce; /* 0 until it has begun */
	uint32_t dial_serial;
	uint32_t peer_serial;  /* the highest of the peer's dials so far */
	uint32_t peer_serials; /* a bit for it and each before it that has come */
	uint64_t heard_at;     /* moved on by the time since then that was not the peer's silence */
	uint64_t counted_at;   /* when that was last done */
	uint64_t backoff;
	bool scouting; /* the dial that is out asks only for a challenge */
	struct search search;
	struct proof proof;
};

/* Doubles a backoff, and returns a pause that differs between the two sides. */
static inline uint64_t session_next_pause(const struct session *session, uint64_t *backoff)
{
	*backoff = *backoff ? min_size(2 * *backoff, BACKOFF_MAX) : BACKOFF_FIRST;
	return *backoff + session->nonce % *backoff;
}

/* When the silence will have that length. Its count may stand still, so never in just a moment. */
static inline uint64_t session_silent_at(const struct session *session, uint64_t length)
{
	uint64_t time = session->heard_at + length;

	return time <= session->counted_at ? time
					   : max_size(time, session->counted_at + SILENCE_GRAIN);
}

struct engine_call {
	struct peer *partner;
	bool rejected; /* the data is now the answer's */
	uint8_t length;
	uint8_t offset;
	uint8_t data[CONNECTION_DATA_SIZE];
};
