/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * The calls of link.h that the path of a small message inlines. They branch to the shared-memory
 * link, where a call would be a large part of the cost. Every engine has that link, since it also
 * carries an endpoint's messages to itself, and keeps the count of the application's polls.
 */
#pragma once

#include "link/shm/pulse.h"
#include "link/shm/ring.h"

#define LINK_INLINED LINK_SHM

ALWAYS_INLINE void *link_reserve(struct connection *connection, size_t length)
{
	return connection->kind == LINK_SHM ? shm_reserve(shm_of(connection), length)
					    : connection->type->reserve(connection, length);
}

ALWAYS_INLINE bool link_commit(struct connection *connection, size_t length, bool more)
{
	if (connection->kind != LINK_SHM)
		return connection->type->commit(connection, length, more);
	shm_commit(shm_of(connection), length);
	return false;
}

/* Whether the link is known to be full, so that only a poll of the peer's frames may help. */
ALWAYS_INLINE bool link_is_full(struct connection *connection)
{
	return connection->kind == LINK_SHM && !shm_has_cell(shm_of(connection));
}

/* The longest message that should now go before it has matched: at least the link's trait. */
static inline size_t link_eager_max(struct connection *connection)
{
	return connection->kind == LINK_SHM ? shm_eager_max(shm_of(connection))
					    : connection->type->traits.eager_max;
}

/* Only the inlined link knows. */
static inline bool link_may_stay_in_process(struct connection *connection)
{
	return connection->kind != LINK_SHM || shm_of(connection)->within_process;
}

/* Commits a frame that was written to the inlined link's cells. */
ALWAYS_INLINE void link_commit_cells(struct connection *connection, size_t length)
{
	shm_commit_cells(shm_of(connection), length);
}

/* These three are for the inlined link. Every few hundred polls, it reviews whom it polls. */
static inline void link_review(struct link *link)
{
	shm_review(shm_link_of(link));
}

static inline bool link_may_trim(struct link *link)
{
	return shm_link_of(link)->spread;
}

/* Gives back memory that has been idle since the last call. */
static inline void link_trim(struct link *link)
{
	shm_trim(shm_link_of(link));
}
