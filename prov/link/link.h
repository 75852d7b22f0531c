/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * The whole interface of a link. A link carries frames, once and in order, over connections between
 * two endpoints. It knows nothing of their contents and never calls up: the protocol polls it. The
 * protocol asks for a link's traits, never for its kind.
 *
 * The caller serialises all calls on one link and its connections, and on one listener. Errors are
 * negative errnos, logged where they arise. Each structure below is the first member of the link's
 * own.
 */
#pragma once

#include "base/address.h"
#include "link/bulk.h"
#include "link/remote_memory.h"
#include "trace/event.h"

/* The largest frame: 8 KiB of payload and any header. */
#define LINK_FRAME_MAX (8192 + 128)
/* The protocol's words in a request for a connection, and in the answer to one. */
#define LINK_CONNREQ_SIZE 56
#define LINK_ANSWER_SIZE 136

/* In the order in which a dial tries them. Traces store these numbers. */
enum link_kind {
	LINK_NONE,
	LINK_SHM,
	LINK_VERBS,
	LINK_TCP,
	LINK_KINDS
};

/* Declares kind. */
#define for_each_link_kind(kind) \
	for (enum link_kind kind = LINK_NONE + 1; kind < LINK_KINDS; kind++)

/*
 * What a domain's links share, such as an adapter. Safe from any thread. An adapter that fails or
 * is removed fails its connections and dials with -ENODEV. Once it is back, the same device and
 * links serve new connections, and its memory has new rkeys.
 */
struct link_device {
	const struct link_type *type;
	unsigned int rail; /* its place among the domain's devices of that kind, from 0 */
};

/* An endpoint's name on one kind of link. */
struct link_listener {
	const struct link_type *type;
	int descriptor; /* readable when next_connreq() has work */
};

/* A stranger who waits for an answer. */
struct link_connreq {
	const struct link_type *type;
	struct address from; /* the IP address that it dialled from; the port is 0 */
	uint8_t words[LINK_CONNREQ_SIZE];
};

/* One worker's connections on one device. */
struct link {
	const struct link_type *type;
	int descriptor;	 /* readable when next_event() has work and, after arm(), poll() */
	bool amid_posts; /* the protocol polls between two posts, so a push() ends no burst */
	bool nudged;	 /* next_event() has met a peer's nudge(); the protocol clears it */
};

struct connection {
	const struct link_type *type;
	enum link_kind kind; /* the type's, one load nearer for the inlined path */
	uint8_t reach; /* an enum link_reach; may fall to REACH_NONE after a copy has failed */
	bool joining;  /* the protocol has yet to move to it, so it is not retired */
	void *owner;
};

/* A frame that has arrived. Its bytes have no alignment, and a local peer can still write them. */
struct frame {
	void *owner;
	const void *bytes;
	size_t length;
};

/*
 * A dial ends in exactly one of the first three. A connection is dialled or accepted only once, so
 * after all but the first it can only be settled and closed.
 */
enum link_event_type {
	LINK_ACCEPTED, /* with an answer */
	LINK_REJECTED, /* with an answer */
	/*
	 * -ECONNREFUSED: nobody listens there. -ETIMEDOUT: no answer, or no route for now. -EAGAIN:
	 * somebody is there but cannot take it yet. -ENODEV: this side's adapter is away. Any other
	 * error will not go away by itself.
	 */
	LINK_FAILED,
	/*
	 * An accepted connection has ended. Its frames have been taken, but see poll_drain(). The
	 * error is -ETIMEDOUT or -ENODEV if, and only if, its path has failed.
	 */
	LINK_BROKEN,
	/* The same, on a link that resumes, for a connection that cannot be settled. */
	LINK_LOST,
};

struct link_event {
	enum link_event_type type;
	struct connection *connection;
	int error;
	uint8_t answer[LINK_ANSWER_SIZE];
};

struct link_traits {
	/* It reaches only this host. The kernel reports a peer's death, so silence is no fault. */
	bool local;
	/* Though it is not local, it reaches loopback addresses. */
	bool loopback;
	/* A connection that has broken can be settled, so that the next loses nothing. */
	bool resumes;
	/* Beyond this length, copying a message twice costs more than a rendezvous. */
	size_t eager_max;
	/* And beyond this, a write or read costs more in frames than with one round trip and no
	 * copy. */
	size_t framed_max;
};

struct link_type {
	const char *name;
	enum link_kind kind;
	struct link_traits traits;

	/*
	 * "first" is NULL, or the domain's first device of this kind, whose registrations the new
	 * one shares. Only links with "rdma" get further ones, below LINK_RAILS_MAX in all. Those
	 * cost nothing until they are used, and their adapters may be away.
	 */
	int (*device_open)(const struct address *address, struct link_device *first,
			   struct link_device **device);
	/* The first one last. */
	void (*device_close)(struct link_device *device);
	/* Marks the packets of later connections with this DSCP. May be NULL. */
	void (*device_set_dscp)(struct link_device *device, uint8_t dscp);

	/*
	 * Only a link of last resort has this: the user is told when it stands in for a better one.
	 * Returns why a domain on this host should have had a better one, or NULL.
	 */
	const char *(*excuse)(void);
	/* Whether only endpoints that have a key may use the link. NULL if any may. */
	bool (*needs_key)(void);
	/* -EADDRINUSE, not logged, if the name is taken. Its adapter or address may be away. */
	int (*listener_open)(const struct address *name, struct link_listener **listener);
	/* Connection requests that were handed out stay valid. */
	void (*listener_close)(struct link_listener *listener);
	/* NULL when there is none. Each must go to accept() or reject(). */
	struct link_connreq *(*next_connreq)(struct link_listener *listener);
	void (*reject)(struct link_connreq *connreq, const void *answer);

	int (*open)(struct link_device *device, struct trace_subject subject, struct link **link);
	/* After its connections. */
	void (*close)(struct link *link);
	/* Does what made the descriptor readable, and returns the next event, if any. */
	bool (*next_event)(struct link *link, struct link_event *event);
	/* Asks for a wake-up. Returns false if there is already something to poll. */
	bool (*arm)(struct link *link);
	/* Spares peers the wake-ups, where they pay for them. May be NULL. */
	void (*disarm)(struct link *link);

	/* The link of inline.h has none of the next four: its poll is inlined. */

	/* Returns whether it found anything, or frames or results wait. */
	bool (*poll)(struct link *link);
	/* The oldest frame that poll() found; the same one until it is consumed. */
	bool (*peek)(struct link *link, struct frame *frame);
	/* Between the two, the caller may reserve, commit, transfer and disconnect. */
	void (*consume)(struct link *link);
	/* Sends what is held, and ends the present burst. Cheap when there is nothing to do. */
	void (*push)(struct link *link);

	int (*connection_open)(struct link *link, void *owner, struct trace_subject subject,
			       struct connection **connection);
	/* In any state. Nothing more is reported of it, and no user memory is touched for it. */
	void (*connection_close)(struct connection *connection);
	/* On a new connection. After an error, which is one of LINK_FAILED, no event follows. */
	int (*dial)(struct connection *connection, const struct address *from,
		    const struct address *to, const void *words);
	/*
	 * Whether the dial has yet to leave this host, and waits there for room or behind dials
	 * that get answers. NULL if dials leave at once.
	 */
	bool (*holds_dial)(struct connection *connection);
	/* Takes what accept() needs, while the stranger can still be told why not. May be NULL. */
	int (*prepare)(struct connection *connection);
	/*
	 * On a new connection. Consumes the connreq, also on error; then no event follows. There is
	 * no room for frames until the dialler has taken the answer.
	 */
	int (*accept)(struct connection *connection, struct link_connreq *connreq,
		      const void *answer);
	/* Connects a new connection to itself. Only the link of inline.h has this. */
	int (*loop)(struct connection *connection);

	/* Links that resume have the next four. The last three are for after LINK_BROKEN. */
	/*
	 * Starts to end an accepted connection, or hurries its end: LINK_BROKEN follows. "gently"
	 * gives both sides' writes a moment to finish, on a connection that is thought to work.
	 */
	void (*disconnect)(struct connection *connection, bool gently);
	/* How much has arrived. 0 also stands for a connection that this side never had. */
	uint64_t (*cursor)(struct connection *connection);
	/* Takes the peer's cursor: each transfer now has its result. False if it is impossible. */
	bool (*settle)(struct connection *connection, uint64_t cursor);
	/*
	 * After that, the committed frames that did not arrive, in order, each valid until the next
	 * call. What is left of a bulk frame comes as frames of at most LINK_FRAME_MAX bytes.
	 */
	bool (*next_unarrived)(struct connection *connection, struct frame *frame);

	/* Makes sure that a dead peer breaks the connection. NULL on a local link. */
	void (*probe)(struct connection *connection);
	/*
	 * Tries to make the descriptor of the peer's link readable, though that is not armed,
	 * behind the frames that have been sent. NULL on a local link.
	 */
	void (*nudge)(struct connection *connection);
	/*
	 * Whether the committed frames would arrive even if the connection were closed now. If not,
	 * makes sure that this will become known.
	 */
	bool (*drained)(struct connection *connection);
	/*
	 * Room for a frame of 1 to LINK_FRAME_MAX bytes, or NULL. The caller commits the same
	 * length before any other call. The link of inline.h has neither this nor commit().
	 */
	void *(*reserve)(struct connection *connection, size_t length);
	/*
	 * Sends the frame, or holds it to share a packet: under "more", or in a burst. Returns true
	 * if it is held; the caller then calls push() within a millisecond.
	 */
	bool (*commit)(struct connection *connection, size_t length, bool more);
	/*
	 * Before arm(), on a connection that had no room: asks for a wake-up when it has. Try once
	 * more afterwards. NULL if room always comes with a wake-up.
	 */
	void (*await_room)(struct connection *connection);

	const struct link_rdma *rdma; /* where connections have REACH_RDMA */
	const struct link_copy *copy; /* where they may have REACH_COPY */
	const struct link_bulk *bulk; /* may be NULL, as it is beside "rdma" */
};

/* By kind; NULL for LINK_NONE. */
extern const struct link_type *const link_types[LINK_KINDS];

static inline bool link_holds_dial(struct connection *connection)
{
	return connection->type->holds_dial && connection->type->holds_dial(connection);
}

/* A bit for each kind that FI_WEFT_LINKS allows on an address with, or without, an RDMA device. */
unsigned int link_kinds_allowed(bool rdma);
