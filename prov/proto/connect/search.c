/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Goes through the links, and remembers why each was passed over. */
#include "proto/connect/search.h"

#include "proto/state/station.h"

static bool is_candidate(const struct peer *peer, enum link_kind kind)
{
	return peer->engine->domain->devices[kind] &&
	       peer->engine->station->link_kinds & 1U << kind &&
	       (link_types[kind]->traits.local || !address_is_loopback(&peer->address));
}

static enum link_kind candidate_after(const struct peer *peer, enum link_kind last)
{
	for_each_link_kind (kind)
		if (kind > last && is_candidate(peer, kind))
			return kind;
	return LINK_NONE;
}

enum link_kind search_begin(struct peer *peer)
{
	peer->session.search = (struct search){0};
	return candidate_after(peer, LINK_NONE);
}

enum link_kind search_pass(struct peer *peer, enum link_kind kind, int error)
{
	peer->session.search.errors[kind] = (int16_t)error;
	return candidate_after(peer, kind);
}

/* Silence may pass, and that nobody listens on one link says least. */
int search_error(const struct peer *peer)
{
	int telling = -ECONNREFUSED;

	for_each_link_kind (kind) {
		int error = peer->session.search.errors[kind];

		if (error == -ETIMEDOUT || (error && telling == -ECONNREFUSED))
			telling = error;
	}
	return telling;
}

bool search_leaves_host(const struct peer *peer)
{
	for_each_link_kind (kind)
		if (is_candidate(peer, kind) && !link_types[kind]->traits.local)
			return true;
	return false;
}
