/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Dials a further lane for a session. */
#pragma once

#include "proto/lane/lanes.h"

/* A dial that fails at once is noted on its path. */
void join_dial(struct peer *peer, const struct path *path);
/*
 * For an event that ends a lane's dial. Returns false if the peer's name has said that it does not
 * know the session.
 */
bool join_take_answer(struct lane *lane, const struct link_event *event,
		      const struct answer *answer);
/* Gives a dial up, with an error of LINK_FAILED. */
void join_fail(struct lane *lane, int error);
