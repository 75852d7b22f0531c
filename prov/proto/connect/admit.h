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
/* Whether the engine has the session that a HELLO_RESUME names. Leaves the connreq. */
bool admit_knows_session(struct engine *engine, const struct link_connreq *connreq,
			 const struct hello *hello);
