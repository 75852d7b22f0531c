/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Answers strangers' requests for connections. Each call consumes its connreq. */
#pragma once

#include "proto/state/peer.h"
#include "proto/state/station.h"

/* For a connreq that is meant for this engine. */
void admit_connreq(struct engine *engine, struct link_connreq *connreq, const struct hello *hello);
/* The key is the one under which the hello has passed. After an error the peer may be freed. */
int admit_accept(struct peer *peer, struct link_connreq *connreq, const struct hello *hello,
		 const struct key *key, struct iovec data);
/* A refusal that brings a challenge for the next dial. With only the station's mutex. */
void admit_challenge(struct station *station, struct link_connreq *connreq, enum verdict verdict);
/* Without any lock. error is a positive errno, for VERDICT_FAILED. */
void admit_refuse(struct link_connreq *connreq, enum verdict verdict, int error);
/*
 * For a HELLO_LANE that has come to that address, on that interface. Without the engine's lock.
 * Returns false, and leaves the connreq, unless the engine has the session.
 */
bool admit_lane(struct engine *engine, struct link_connreq *connreq, const struct hello *hello,
		unsigned int interface, const struct address *listener);
