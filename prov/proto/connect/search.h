/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Chooses the link of a new session: the first, in their order, on which the peer answers. */
#pragma once

#include "proto/state/peer.h"

/* Starts a round of the links. LINK_NONE, here and below, when none is left to try. */
enum link_kind search_begin(struct peer *peer);
/* A dial on that link has failed with this negative error. */
enum link_kind search_pass(struct peer *peer, enum link_kind kind, int error);
/* The most telling error of a round that has found no link. */
int search_error(const struct peer *peer);
/* Whether the endpoint has any link that could lead to the peer's address on another host. */
bool search_leaves_host(const struct peer *peer);
