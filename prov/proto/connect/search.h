/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Chooses the link of a new session: the first, in their order, on which the peer answers. */
#pragma once

#include "proto/state/peer.h"

/* Starts a round of the links. LINK_NONE, here and below, when none is left to try. */
enum link_kind search_begin(struct peer *peer);
/* A dial on that link has failed with this negative error. */
enum link_kind search_pass(struct peer *peer, enum link_kind kind, int error);
/* Whether the next dial is only to find out if its link leads to the peer. */
bool search_scouts(const struct peer *peer);
/* Begins or prolongs the wait for a scout's answer. */
void search_await_scout(struct peer *peer);
/* When that wait ends and the next link is tried, if the peer stays silent. */
uint64_t search_deadline(const struct peer *peer);
/* Whether a scout's silence may only mean that it stands in a queue, which is moving. */
bool search_is_queued(const struct peer *peer);
/* The peer has answered a scout. The next round takes that link, or tries better ones again. */
void search_note_answer(struct peer *peer, const struct answer *answer);
/* The session has begun: says so if that is on a slower link than it might have been. */
void search_report(const struct peer *peer);
/* Says that the session is on a link of last resort. */
void search_report_fallback(const struct peer *peer, const char *reason);
/* The most telling error of a round that has found no link. */
int search_error(const struct peer *peer);
/* Whether the endpoint has any link that could lead to the peer's address on another host. */
bool search_leaves_host(const struct peer *peer);

/* These two need no lock. */
void search_note_traffic(struct station *station, enum link_kind kind);
/* A bit for each link on which a request or an answer has come just now. */
unsigned int search_busy_links(struct station *station);
