/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* The session part of a peer, and an FI_EP_MSG engine's connection. Only connect/ writes them. */
#pragma once

#include "proto/state/wire_handshake.h"

/* X(NAME, the states that may follow). docs/architecture.md draws them. */
#define SESSION_STATES(X)                                                  \
	X(IDLE, TO(IDLE) | TO(DIALLING) | TO(CONNECTED))                   \
	X(DIALLING, TO(IDLE) | TO(DIALLING) | TO(WAITING) | TO(CONNECTED)) \
	X(WAITING, TO(IDLE) | TO(DIALLING) | TO(WAITING) | TO(CONNECTED))  \
	X(CONNECTED, TO(IDLE) | TO(WAITING))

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
	struct connection *connection;
	enum session_state state;
	bool parting; /* it may be about to be ended on purpose */
	uint64_t nonce;
	uint64_t peer_nonce; /* 0 until it has begun */
	uint32_t serial;     /* of the dial that made the last connection */
	uint32_t dial_serial;
	uint64_t heard_at;
	uint64_t backoff;
	bool scouting; /* the dial that is out asks only for a challenge */
	struct search search;
	struct proof proof;
};

struct engine_call {
	struct peer *partner;
	bool rejected; /* the data is now the answer's */
	uint8_t length;
	uint8_t offset;
	uint8_t data[CONNECTION_DATA_SIZE];
};
