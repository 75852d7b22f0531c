/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * The TCP link's structures, and what its files ask of each other.
 *
 * A connection has one socket for life. What the peer's kernel has acknowledged counts as
 * delivered, since a socket that has been confirmed is always read to its end before it is closed.
 * So the link needs no acknowledgements of its own.
 */
#pragma once

#include <sys/epoll.h>

#include "link/tcp/replay.h"
#include "link/tcp/tcp.h"
#include "link/tcp/wire.h"

#define READY_MAX 64
#define READ_MAX (128 * KIB)

enum tcp_state {
	TCP_IDLE, /* new, or its end has been reported */
	/* In these three the link's descriptor watches the socket. */
	TCP_CONNECTING,
	TCP_ASKING,    /* the request is out */
	TCP_ACCEPTING, /* the dialler has yet to confirm */
	TCP_OPEN,      /* in the link's set of streams, or muted */
	TCP_ENDED,     /* without a socket, and with LINK_BROKEN to report */
};

struct tcp_device {
	struct link_device base;
	struct address address; /* with port 0 */
	_Atomic uint8_t dscp;
};

struct tcp_connection {
	struct connection base;
	struct tcp_link *link;
	enum tcp_state state;
	int socket;
	int error;  /* why the socket is ending; it is still read until it has ended */
	bool final; /* it cannot be settled */

	bool sending; /* open, and not ending */
	bool blocked; /* the socket is watched for room */
	unsigned int loans_held;
	unsigned int burst;
	uint32_t burst_epoch;
	uint64_t burst_time;
	struct backlog backlog;
	uint64_t arrived;    /* as far as the kernel has been asked */
	uint64_t checked_at; /* the backlog's end when it was */
	uint64_t probed_at;  /* the backlog's end behind the last probe */
	struct list holding_node;
	struct list reclaimable_node;
	struct replay replay;

	uint64_t received;
	size_t read_size; /* large from a full read on, until a long payload comes */
	uint8_t *stash;	  /* the beginning of a record, between reads */
	size_t stashed;
	struct bulk_rest payload;

	struct list ended_node;
	uint16_t peer_bell;
	uint64_t accepted_at;
	size_t opening_length;
	struct opening opening;
};

/* What a poll has found and the protocol has yet to take. */
struct intake {
	struct tcp_connection *reading; /* owns the buffer */
	uint8_t *at;
	uint8_t *end;
	size_t peeked;	  /* the bytes at "at" that consume() passes */
	size_t allowance; /* further bytes that "reading" may read in this poll */
	bool gap;
	bool had_traffic;
	unsigned int next;
	unsigned int count;
	struct tcp_connection *ready[READY_MAX]; /* NULL for one that has closed */
	uint8_t *spare_stash;
	uint8_t buffer[BULK_HEAD_MAX + RECORD_MAX + READ_MAX];
};

struct tcp_link {
	struct link base; /* its descriptor is an epoll set */
	struct tcp_device *device;
	int streams; /* another, which the first watches only while "waking" */
	int waker;   /* an eventfd */
	int bell;
	struct address bell_name;
	bool armed;
	bool waking;
	bool stays_muted; /* "streams" has refused to take it back */
	uint32_t quiet;	  /* polls since there was any traffic */
	uint32_t polls;
	uint32_t epoch; /* counts pushes */
	size_t stream_count;
	size_t blocked_count;
	struct tcp_connection *last;  /* that was heard from */
	struct tcp_connection *muted; /* open, but not in "streams" */
	uint32_t streak;	      /* reads from "last" in a row */
	uint32_t unmuted_reads;	      /* from others, since "muted" was chosen */
	struct list holding;
	struct list reclaimable; /* connections that may have chunks to give back */
	struct list ended;
	struct stock stock;
	struct intake intake;
};

struct tcp_connreq {
	struct link_connreq base;
	int socket;
	uint16_t bell;
};

static inline struct tcp_link *tcp_link_of(struct link *link)
{
	return container_of(link, struct tcp_link, base);
}

static inline struct tcp_connection *tcp_of(struct connection *connection)
{
	return container_of(connection, struct tcp_connection, base);
}

/* connection.c */
int tcp_connection_open(struct link *link, void *owner, struct trace_subject subject,
			struct connection **connection);
void tcp_connection_close(struct connection *base);
/* Moves to another state, and has the socket watched as that needs. On error it is unwatched. */
int tcp_enter(struct tcp_connection *connection, enum tcp_state state);
void tcp_set_blocked(struct tcp_connection *connection, bool blocked);
/* Leaves it idle. */
void tcp_abandon(struct tcp_connection *connection);
/* Stops the socket in both directions. What it holds is still read. */
void tcp_shut(struct tcp_connection *connection, int error);
/* The socket has been read to its end, or the error is final. */
void tcp_end(struct tcp_connection *connection, int error, bool final);
void tcp_disconnect(struct connection *connection, bool gently);
bool tcp_settle(struct connection *base, uint64_t cursor);
bool tcp_next_unarrived(struct connection *base, struct frame *frame);
/* Makes the link's descriptor readable. */
void tcp_wake(struct tcp_link *link);
void tcp_set_waking(struct tcp_link *link, bool set);
/* Mutes one open connection, or none, in place of the previous one. */
void tcp_mute(struct tcp_link *link, struct tcp_connection *connection);

/* Polls look at the sockets again. */
static inline void tcp_note_traffic(struct tcp_link *link)
{
	link->quiet = 0;
	if (unlikely(link->waking && !link->armed))
		tcp_set_waking(link, false);
}

/* send.c */
void *tcp_reserve(struct connection *connection, size_t length);
bool tcp_commit(struct connection *base, size_t length, bool more);
size_t tcp_send_bulk(struct connection *base, const void *head, size_t head_length,
		     struct iovec payload, enum bulk_mode mode);
bool tcp_is_in_burst(struct connection *base);
void tcp_push(struct link *base);
void tcp_transmit(struct tcp_connection *connection);
/* Asks the kernel how far the peer's has acknowledged, and gives those chunks back. */
void tcp_check_arrival(struct tcp_connection *connection);
bool tcp_drained(struct connection *base);
void tcp_probe(struct connection *base);

/* receive.c */
/* Reads the next connection that is ready. False when there is none, or a gap comes first. */
bool tcp_read_next(struct tcp_link *link);
bool tcp_peek(struct link *base, struct frame *frame);
void tcp_consume(struct link *base);
bool tcp_next_gap(struct link *base, struct frame *head);
size_t tcp_fill(struct link *base, struct iovec place);
uint64_t tcp_cursor(struct connection *base);

/* bell.c */
/* A link can do without: the domain's address may be gone while others still work. */
void tcp_bell_open(struct tcp_link *link);
/* What the connection's peer is told: 0 if it runs on another address than the bell. */
uint16_t tcp_bell_port(const struct tcp_connection *connection);
void tcp_nudge(struct connection *base);
void tcp_bell_hear(struct tcp_link *link);

/* dial.c */
int tcp_dial(struct connection *base, const struct address *from, const struct address *to,
	     const void *words);
int tcp_accept(struct connection *base, struct link_connreq *connreq, const void *answer);
/* The socket of a connection that is not yet open is ready. Returns whether there is an event. */
bool tcp_advance(struct tcp_connection *connection, struct link_event *event);

/* listener.c */
int tcp_listener_open(const struct address *name, struct link_listener **listener);
void tcp_listener_close(struct link_listener *listener);
struct link_connreq *tcp_listener_next(struct link_listener *listener);
void tcp_reject(struct link_connreq *base, const void *answer);

/* link.c */
int tcp_link_open(struct link_device *device, struct trace_subject subject, struct link **opened);
void tcp_link_close(struct link *base);
bool tcp_poll(struct link *base);
bool tcp_next_event(struct link *base, struct link_event *event);
bool tcp_arm(struct link *base);
void tcp_disarm(struct link *base);
