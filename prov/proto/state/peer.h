/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * What an engine knows of one context of another endpoint. A peer exists while it has a session,
 * is being dialled, or has left messages that are still unmatched.
 *
 * Each part has one writer: "session" connect/, "lanes" lane/ and connect/, "rx" message/, "rma"
 * rma/, "wait" also progress/, and "tx" and the rest this folder. Any floor may read them.
 */
#pragma once

#include "link/inline.h"
#include "proto/state/engine.h"

/* The most payload in one frame. On shm, both cores then copy a long message at once. */
#define CHUNK_SIZE (8 * KIB)
/* A long transfer gives way to other peers after this many. */
#define FRAMES_PER_TURN 64

/* A request's state decides which of these it is on. */
enum request_list {
	REQUESTS_QUEUED,  /* in the order of posting, whatever has befallen them */
	REQUESTS_PARKED,  /* likewise */
	REQUESTS_CURRENT, /* the one, if any, that is partly in the link's hands */
	REQUESTS_STARTED,
	REQUESTS_FLUSHING,
	REQUEST_LISTS
};

/* Derived from the states of a peer's requests. */
struct tally {
	uint32_t waiting[2]; /* accesses, and messages, that are not wholly in the link's hands */
	uint32_t framed;     /* accesses under way in frames */
	uint32_t rdma;	     /* accesses with transfers under way */
	uint32_t draining;   /* those of them that will return to the queue */
	uint32_t unanswered; /* within WIRE_UNANSWERED_MAX */
	uint32_t reads;	     /* under way, by either path */
};

struct peer_transmit {
	enum link_kind direct;	/* the link, while a new message need wait for nothing; else none */
	uint32_t steps;		/* changes whenever output has moved */
	bool stalled;		/* the link has no room */
	enum throttle throttle; /* by the peer */
	uint64_t last_serial;
	size_t owed_bytes; /* of queued replies that the peer has asked for */
	struct tally tally;
	struct list busy_node;
	struct list replies;
	struct list requests[REQUEST_LISTS];
};

enum inbound_kind {
	INBOUND_NONE,
	INBOUND_RECEIVE,
	INBOUND_UNEXPECTED,
	INBOUND_DISCARD,
};

/* The message whose MORE frames are arriving. */
struct inbound {
	enum inbound_kind kind;
	uint64_t left;
	struct envelope envelope;
	union {
		struct receive *receive;
		struct message *message;
	};
};

struct peer_receive {
	struct inbound inbound;
	struct list rendezvous; /* that a receive has taken */
	size_t unexpected_bytes;
	size_t unfinished;     /* unexpected messages that still involve the sender */
	struct hash announced; /* those that it may cancel, by its id */
	struct list throttled_node;
	size_t overrun;		/* bytes that have come against the throttle */
	enum throttle throttle; /* by us */
	bool throttle_queued;
	bool starved; /* a message has had to wait for memory */
};

/* For its answers, on a network. */
struct peer_wait {
	uint64_t nudge_at; /* 0 behind a frame of the peer's, and CLOCK_NEVER behind a nudge */
	uint64_t nudged_at;
	uint64_t calm_since;
	unsigned int doublings; /* of the patience */
	uint64_t asked_at;	/* of the last access that was the only request under way, or 0 */
	uint64_t round_trip;	/* the shortest time between two of those, or 0 */
};

struct peer {
	struct engine *engine;
	uint64_t source;
	fi_addr_t fi_addr; /* for FI_SOURCE */
	uint64_t fi_addr_generation;
	int fault;    /* the session is about to end with this error */
	bool leaving; /* the peer has said that it is closing */
	bool heard;   /* a frame of this session has come, over a link that resumes */
	bool aliased; /* more than one fi_addr_t may lead here */
	/* For those who watch. The protocol decides nothing by these two, nor by the last two. */
	struct peer_statistics *statistics;
	struct trace_subject subject;

	struct session session;
	struct lanes *lanes; /* NULL unless its session is on a link that resumes */
	struct peer_transmit tx;
	struct peer_receive rx;
	struct peer_rma rma;
	struct peer_wait wait;

	size_t holds;	       /* unexpected messages, and callers that need it to stay */
	uint32_t steps_before; /* tx.steps when the session began */
	unsigned int context;
	uint64_t due_at;
	struct list timed_node;
	struct list awaited_node;
	struct list held_node;
	struct address address;
	fi_addr_t route;
	uint64_t sent_before; /* the statistics' counts of messages when the session began */
	uint64_t received_before;
};

/* NULL if there is none. */
struct peer *peer_find(struct engine *engine, const struct address *address, unsigned int context);
/* The same, by its name as base/source.h has it. */
struct peer *peer_find_source(struct engine *engine, uint64_t source, unsigned int context);
/* Finds it, or makes an idle one. */
int peer_open(struct engine *engine, const struct address *address, unsigned int context,
	      struct peer **peer);
/* The same for an application's address. */
int peer_resolve(struct engine *engine, fi_addr_t fi_addr, struct peer **peer);
/* Frees it if it is idle and nothing holds it. */
void peer_release(struct peer *peer);
void peer_drop_routes(struct peer *peer);
/* False if another peer has that name, or memory has run out. */
bool peer_change_port(struct peer *peer, uint16_t port);
/* Lists all peers by held_node, and holds each until peers_let_go(). */
void peers_hold_all(struct engine *engine, struct list *peers);
void peers_let_go(struct list *peers);
/* Its address in the bound vector, or FI_ADDR_NOTAVAIL. */
fi_addr_t peer_fi_addr(struct peer *peer);

/* Makes a connection for it, on one of the domain's interfaces. */
int peer_open_connection(struct peer *peer, unsigned int interface, enum link_kind kind,
			 struct worker_link **link, struct connection **connection);
/* Its session has taken another connection. */
void peer_note_link(struct peer *peer);
/* A session has begun on its connection, or has ended and left nothing under way. */
void peer_note_begin(struct peer *peer);
void peer_note_end(struct peer *peer);
/* Stops listening to the peer now, and has its session ended soon. Safe in any handler. */
void peer_abort(struct peer *peer, int error);
/* Has dial_run_timers() look at the peer then; CLOCK_NEVER for not at all. */
void peer_set_timer(struct peer *peer, uint64_t due_at);
int peer_on_bye(struct peer *peer, const struct wire_head *frame, struct payload payload);
/* Notes that the link has no room, and has the peer's output tried again. */
void peer_stall(struct peer *peer);
void peer_unstall(struct peer *peer);

static inline void peer_hold(struct peer *peer)
{
	peer->holds++;
}

static inline void peer_let_go(struct peer *peer)
{
	peer->holds--;
	peer_release(peer);
}

static inline void peer_note_frame(struct peer *peer)
{
	peer->heard = true;
	peer->wait.nudge_at = 0;
}

/* Output has moved, other than by peer_commit(). */
static inline void peer_note_step(struct peer *peer)
{
	peer->tx.steps++;
}

static inline struct context_name peer_name(const struct peer *peer)
{
	return context_name(&peer->address, peer->context);
}

static inline bool peer_knows_fi_addr(const struct peer *peer)
{
	return peer->fi_addr_generation == peer->engine->address_generation &&
	       peer->fi_addr != FI_ADDR_NOTAVAIL;
}

/* Whether it has requests on that list or a later one. */
static inline bool peer_has_requests(const struct peer *peer, enum request_list list)
{
	while (list < REQUEST_LISTS && list_empty(&peer->tx.requests[list]))
		list++;
	return list < REQUEST_LISTS;
}

static inline bool peer_is_waited_for(const struct peer *peer)
{
	return peer_has_requests(peer, REQUESTS_QUEUED) || !list_empty(&peer->rx.rendezvous) ||
	       peer->rx.inbound.kind != INBOUND_NONE || peer_rma_is_arriving(&peer->rma);
}

static inline bool peer_is_connected(const struct peer *peer)
{
	return peer->session.state == SESSION_CONNECTED && !peer->fault;
}

/* These three need a connection. */
static inline const struct link_type *peer_link(const struct peer *peer)
{
	return peer->session.connection->type;
}

static inline struct link_device *peer_device(const struct peer *peer)
{
	return peer->session.link->device;
}

static inline enum link_reach peer_reach(const struct peer *peer)
{
	return peer->session.connection->reach;
}

/* Whether its death could go unreported. */
static inline bool peer_is_remote(const struct peer *peer)
{
	return peer->session.connection && !peer_link(peer)->traits.local;
}

/* What tx.direct is to be: the link, if choose_method() would give a message frames at once. */
static inline enum link_kind peer_derive_direct(const struct peer *peer)
{
	const struct peer_transmit *tx = &peer->tx;
	bool direct = peer_is_connected(peer) && tx->throttle != THROTTLE_PAUSE &&
		      !(tx->tally.waiting[false] | tx->tally.waiting[true]) &&
		      !(peer->engine->ordered && (tx->tally.rdma | tx->tally.reads));

	return direct ? peer->session.connection->kind : LINK_NONE;
}

/* After any change that bears on tx.direct. */
static inline void peer_review(struct peer *peer)
{
	peer->tx.direct = peer_derive_direct(peer);
}

/* Has its output tried at the next poll. */
static inline void peer_wake(struct peer *peer)
{
	struct worker *worker = peer->engine->worker;

	lock_assert_held(worker->lock);
	if (list_empty(&peer->tx.busy_node))
		list_append(&worker->busy, &peer->tx.busy_node);
	wake_if_armed(worker);
}

/* Something now depends on its answer, so a silent death or an absence must be noticed. */
static inline void peer_expect(struct peer *peer)
{
	struct worker *worker = peer->engine->worker;

	if (peer_is_remote(peer))
		wake_keep_probing(worker);
	if (list_empty(&peer->awaited_node))
		list_append(&worker->awaited, &peer->awaited_node);
}

/* On a connected peer. After NULL its output is tried again when there may be room. */
ALWAYS_INLINE uint8_t *peer_reserve(struct peer *peer, size_t length)
{
	lock_assert_held(peer->engine->lock);
	assert(peer->session.state == SESSION_CONNECTED);

	uint8_t *frame = link_reserve(peer->session.connection, length);

	if (unlikely(!frame))
		peer_stall(peer);
	return frame;
}

/* With "more", the frame may wait briefly for others. */
ALWAYS_INLINE void peer_commit(struct peer *peer, size_t length, bool more)
{
	struct worker *worker = peer->engine->worker;

	peer_note_step(peer);
	if (link_commit(peer->session.connection, length, more || worker->batching) &&
	    !worker->batching)
		wake_note_hold(worker);
}

/* On a connected peer's main lane. Returns the length that has started, or 0 as for NULL above. */
static inline size_t peer_start_transfer(struct peer *peer, const struct transfer *transfer)
{
	size_t length = peer_link(peer)->rdma->transfer(peer->session.connection, transfer);

	if (likely(length))
		peer_note_step(peer);
	else
		peer_stall(peer);
	return length;
}

/* A message's number in its session and direction, for the trace. */
ALWAYS_INLINE uint32_t peer_next_ordinal_out(const struct peer *peer)
{
	return (uint32_t)(load_relaxed(&peer->statistics->messages_sent) - peer->sent_before);
}

ALWAYS_INLINE uint32_t peer_next_ordinal_in(const struct peer *peer)
{
	return (uint32_t)(load_relaxed(&peer->statistics->messages_received) -
			  peer->received_before);
}
