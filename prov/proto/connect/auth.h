/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * Keeps strangers out: each side proves that it has the key, with a MAC over a number that the
 * other has just chosen. docs/protocol.md has the exchange.
 */
#pragma once

#include "proto/state/peer.h"
#include "proto/state/station.h"

/* Where a hello travels. Its MAC covers this, so that it is of no use to a go-between. */
struct hello_route {
	const struct link_type *type;
	const struct address *from;
	const struct address *to;
};

/* The application's key, or else FI_WEFT_AUTH_KEY, or else FI_WEFT_SECRET, or else none. */
struct key auth_choose_key(const struct station_attributes *attributes);
/* Whether the key is asked for on that link. */
bool auth_applies(const struct key *key, const struct link_type *type);

/* The dialler's side. The peer has a connection. */

/* Whether the next dial has to fetch a challenge first. */
bool auth_lacks_challenge(const struct peer *peer);
void auth_take_challenge(struct peer *peer, const struct answer *answer);
/* The last step in composing a hello. Uses the challenge up. */
void auth_sign_hello(struct peer *peer, struct hello *hello);
/* The same for a lane's, which needs no challenge: it has the peer's nonce, and a new serial. */
void auth_sign_lane(const struct key *key, struct hello_route route, struct hello *hello);
/* Of an answer to the hello that had that MAC. */
bool auth_check_acceptance(const struct key *key, const struct link_type *type,
			   const uint8_t *hello_mac, const struct answer *answer);

/* The acceptor's side. The first two want the station's mutex. */

/* False when memory has run out. */
bool auth_issue_challenge(struct station *station, struct challenge *challenge);
/* VERDICT_ACCEPTED, VERDICT_CHALLENGE, or VERDICT_KEY with the reason in *error. */
enum verdict auth_check_hello(struct station *station, const struct link_connreq *connreq,
			      const struct hello *hello, int *error);
/* The caller sees to it that no serial is good twice. */
bool auth_check_lane(const struct key *key, struct hello_route route, const struct hello *hello);
/* The last step in composing the acceptance of a hello that has passed under that key. */
void auth_sign_acceptance(const struct key *key, const struct hello *hello, struct answer *answer);
/* What a VERDICT_KEY means, and its remedy, as one of the two sides would say it. */
const char *auth_explain(int error, bool acceptor);
