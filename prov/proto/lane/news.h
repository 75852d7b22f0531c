/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* The frame PATHS, in both directions. */
#pragma once

#include "proto/lane/lanes.h"

/* Sends it on the lanes that lack it, and forgets those that are done. False if one had no room. */
bool news_tell(struct peer *peer);
/* Only takes note, and sets the peer's timer: connect/ acts on it. */
int news_on_paths(struct peer *peer, const struct wire_paths *frame, struct payload payload);
