/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Answers strangers' requests for connections. Each call consumes its connreq. */
#pragma once

#include "proto/state/peer.h"

/* For a connreq that is meant for this engine. */
void admit_connreq(struct engine *engine, struct link_connreq *connreq, const struct hello *hello);
/* After an error the peer may be freed. */
int admit_accept(struct peer *peer, struct link_connreq *connreq, const struct hello *hello,
		 const void *data, size_t length);
/* Without any lock. error is a positive errno, for VERDICT_FAILED. */
void admit_refuse(struct link_connreq *connreq, enum verdict verdict, int error);
/* Whether the engine has the session that a HELLO_RESUME names. Leaves the connreq. */
bool admit_knows_session(struct engine *engine, const struct link_connreq *connreq,
			 const struct hello *hello);
