/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * What both links have in common. A link carries frames, in order, over connections between two
 * endpoints. It knows nothing of their contents and never calls up: the protocol polls it. The
 * caller serialises all calls on one link and its connections, and on one listener.
 */
#pragma once

#include "base/address.h"
#include "trace/event.h"

/* The largest frame: 8 KiB of payload and any header. */
#define LINK_FRAME_MAX (8192 + 128)
/* The protocol's words in a request for a connection, and in the answer to one. */
#define LINK_REQUEST_SIZE 56
#define LINK_ANSWER_SIZE 136

enum link_kind {
	LINK_NONE,
	LINK_SHM,
	LINK_VERBS
};

/* The first member of each link's own connection. */
struct connection {
	enum link_kind kind;
	void *owner;
};

/* A frame that has arrived. Its bytes have no alignment, and on shm the peer can still write them.
 */
struct frame {
	void *owner;
	const void *bytes;
	size_t length;
};

/* The first member of each link's own request: a stranger who waits for an answer. */
struct link_request {
	enum link_kind kind;
	struct address from; /* the IP address that it dialled from; the port is 0 */
	uint8_t words[LINK_REQUEST_SIZE];
};

/* A dial ends in exactly one of the first three. After all but the first the connection is idle. */
enum link_event_type {
	LINK_ACCEPTED, /* with an answer */
	LINK_REJECTED, /* with an answer */
	/*
	 * -ECONNREFUSED: nobody listens there. -ETIMEDOUT: no answer, or no route for now. -EAGAIN:
	 * somebody is there but cannot take it yet. Any other error will not go away by itself.
	 */
	LINK_FAILED,
	/* An accepted connection has ended. Every frame and result of it has been taken before. */
	LINK_BROKEN,
};

struct link_event {
	enum link_event_type type;
	void *owner;
	int error;
	uint8_t answer[LINK_ANSWER_SIZE];
};
