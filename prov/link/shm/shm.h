/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * The shared-memory link: a pair of rings for each connection, set up and watched through a Unix
 * socket. link.h says what each call does, and ring.h has the data path.
 */
#pragma once

#include <sys/types.h>

#include "base/list.h"
#include "link/shm/layout.h"

#define SHM_HOT_MAX 16

struct ring_writer {
	struct cell *cells;
	struct ring_control *control;
	uint32_t count; /* of cells */
	uint32_t limit; /* of count, as last learnt from the reader */
	uint32_t burst; /* frames written since one was read */
	uint32_t position;
	uint32_t oldest;   /* no bulk byte before this position is unread */
	uint32_t answered; /* no answer is awaited for bulk bytes before this position */
	uint32_t taken;	   /* lines before this position were taken over from the reader's cache */
	uint32_t spread;   /* calls of shm_trim() until it may give bulk pages back; 0 if it has */
	uint8_t *bulk;
};

struct ring_reader {
	struct cell *cells;
	struct ring_control *control;
	uint32_t count;
	uint32_t next_count; /* these two lie behind what was peeked at */
	uint32_t next_position;
	uint8_t *bulk;
};

struct shm_connection {
	struct connection base;
	struct ring_writer out;
	struct ring_reader in;

	struct shm_link *link;
	struct list node; /* among the link's ready connections */
	bool hot;	  /* polled, rather than announced by its bell */
	bool barriers;	  /* both sides may call membarrier(2) */
	bool established;
	bool within_process;

	uint32_t seen_count; /* in.count at the last review */
	uint32_t idle_reviews;
	uint32_t bell;
	uint32_t peer_bell;
	uint32_t ticket;
	uint32_t seen_pulse; /* the peer's */
	uint64_t pulse_seen_at;
	int socket;
	int wake_socket; /* the same, but for a loop */
	struct channel *channel;
	struct mailbox *peer_mailbox;

	pid_t peer_process;
	uint64_t cookie; /* the peer reads it here, to know that this memory is still ours */
	uint64_t peer_cookie;
	uint64_t peer_cookie_address;
	uint8_t *gates;	      /* a page each, from the first ticket or loan on */
	uint32_t copies_lent; /* tickets that the peer has claimed */
	uint32_t copies_claimed;
	bool loan;
};

struct shm_link {
	struct link base; /* its descriptor is an epoll set of the sockets */
	unsigned int hot_count;
	unsigned int countdown; /* calls of shm_review() until the next that does anything */
	struct mailbox *mailbox;
	struct shm_connection *hot[SHM_HOT_MAX];
	struct list ready;
	bool crowded;			     /* a connection found no place among the hot ones */
	struct shm_connection **connections; /* by bell; NULL where free */
	uint32_t capacity;
	uint32_t first_free;
	uint32_t swept;
	int mailbox_fd;
	bool room_awaited; /* by some connection, since the last shm_arm() */
	bool spread;	   /* shm_trim() has work */
};

static inline struct shm_connection *shm_of(struct connection *connection)
{
	return container_of(connection, struct shm_connection, base);
}

static inline struct shm_link *shm_link_of(struct link *link)
{
	return container_of(link, struct shm_link, base);
}

extern const struct link_type shm_link_type;
extern const struct link_copy shm_copy;

int shm_listener_open(const struct address *address, struct link_listener **listener);
void shm_listener_close(struct link_listener *base);
struct link_connreq *shm_listener_next(struct link_listener *base);
void shm_reject(struct link_connreq *base, const void *answer);

int shm_link_open(struct link_device *device, struct trace_subject subject, struct link **opened);
void shm_link_close(struct link *base);
/* A LINK_BROKEN comes at once: the ring may still hold frames. */
bool shm_next_event(struct link *link, struct link_event *event);
bool shm_arm(struct link *base);
void shm_disarm(struct link *base);

int shm_connection_open(struct link *link, void *owner, struct trace_subject subject,
			struct connection **connection);
void shm_connection_close(struct connection *base);
int shm_dial(struct connection *base, const struct address *from, const struct address *to,
	     const void *words);
int shm_accept(struct connection *base, struct link_connreq *request, const void *answer);
int shm_loop(struct connection *base);
void shm_await_room(struct connection *base);
/* When this returns, the peer passes no gate any more, even if it was stopped. */
void shm_close_gates(struct shm_connection *connection);

/* Gives back the pages of rings that have had no use for them since the last call. */
void shm_trim(struct shm_link *link);
/* Every few hundred polls: decides which rings stay hot. */
void shm_review(struct shm_link *link);
/* When shm_needs_tending(): finds the connections, besides the hot ones, that may have frames. */
void shm_tend(struct shm_link *link);
struct shm_connection *shm_next_ready(struct shm_link *link);
/* For a connection whose frames were left unread. */
void shm_remind(struct shm_connection *connection);
