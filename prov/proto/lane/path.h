/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* A session's paths: how they are found, and how they have fared. */
#pragma once

#include "proto/lane/lanes.h"

#define LISTENERS_MAX (LINK_RAILS_MAX + INTERFACES_MAX)

/* This side's listeners, for that engine. Returns how many. */
size_t paths_list_listeners(struct engine *engine, struct wire_listener listeners[LISTENERS_MAX]);
/* Gives a new session the path between the two names. False when memory has run out. */
bool paths_open(struct peer *peer, enum link_kind kind);
/* Adds the paths to the peer's listeners. -EPROTO or -ENOMEM, with nothing changed. */
int paths_pair(struct peer *peer, const struct wire_listener *listeners, size_t count);
/* NULL if this side has not made that pair. */
struct path *path_find(const struct lanes *lanes, struct way way);
/* Whether it is fast enough, beside the main lane, to take stripes. */
bool path_is_rail(const struct lanes *lanes, struct way way);
/* The address from which this side dials on it. */
const struct address *path_source(const struct peer *peer, struct way way);

void path_note_open(struct peer *peer, struct way way);
/* A dial has come to nothing, with an error of LINK_FAILED; or, with 0, a lane has merely ended. */
void path_note_setback(struct peer *peer, struct way way, int error);
/* An open lane has failed, at this side or at the peer's. Tells the user. */
void path_note_loss(struct lane *lane, int error, bool here);
