/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Counts for each endpoint and peer, always on, in memory that "weft top" can read. */
#pragma once

#include <rdma/fi_ext_weft.h>

#include "trace/event.h"

/* X(name, is a level rather than a total) */
#define PEER_STATISTICS(X)                  \
	X(messages_sent, false)             \
	X(bytes_sent, false)                \
	X(messages_received, false)         \
	X(bytes_received, false)            \
	X(writes, false)                    \
	X(bytes_written, false)             \
	X(reads, false)                     \
	X(bytes_read, false)                \
	X(atomics, false)                   \
	X(stalls, false)                    \
	X(errors, false)                    \
	X(reconnects, false)                \
	X(queued, true)                     \
	X(unexpected, true)                 \
	X(paths, true)                      \
	X(rails, true) /* a bit for each */ \
	X(rails_lost, false)

#define ENDPOINT_STATISTICS(X) X(receives_posted, true)

/* The endpoint's lock makes for one writer at a time: use add_unshared(). */
struct peer_statistics {
#define X(name, level) _Atomic uint64_t name;
	PEER_STATISTICS(X)
#undef X
};

struct endpoint_statistics {
#define X(name, level) _Atomic uint64_t name;
	ENDPOINT_STATISTICS(X)
#undef X
};

#define PENDING_MAX 5

enum pending_flag {
	PENDING_RECEIVE = 1,
	PENDING_MESSAGE = 2,
	PENDING_TAGGED = 4,
	PENDING_ANY_TAG = 8,
	PENDING_SEND = 16,
};

/* A posted receive, an unfinished send, or a message that no receive has taken. */
struct pending {
	uint64_t source; /* the peer, as in base/source.h, or 0 for anyone */
	uint64_t tag;
	uint64_t size;
	uint8_t flags;
};

/*
 * A name is an address as text, with "/N" after it for a context other than 0; a peer's name is
 * the name of the endpoint at the other end. Opening returns zeroed counts, or NULL when memory
 * has run out, and fills in the subject for trace events.
 */
struct endpoint_statistics *statistics_open_endpoint(const char *name,
						     struct trace_subject *subject);
void statistics_rename_endpoint(struct endpoint_statistics *endpoint, const char *name);
/* Replaces those that "weft top" shows. Under the endpoint's lock. */
void statistics_set_pending(struct endpoint_statistics *endpoint, const struct pending *entries,
			    size_t count);
/* After its peers. */
void statistics_close_endpoint(struct endpoint_statistics *endpoint);
struct peer_statistics *statistics_open_peer(struct endpoint_statistics *endpoint, const char *name,
					     struct trace_subject *subject);
void statistics_rename_peer(struct peer_statistics *peer, const char *name);
void statistics_set_link(struct peer_statistics *peer, uint8_t link);
/* The peer's totals stay in its endpoint's. */
void statistics_close_peer(struct peer_statistics *peer);

/* Whether any endpoint is open. */
bool statistics_in_use(void);
/* Serves fi_weft_statistics_ops. */
int statistics_read(fi_weft_statistics_visitor *visit, void *argument);
