/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Posted receives and unexpected messages. An inbox has the lock of all its engines. */
#pragma once

#include "base/lock.h"
#include "base/pool.h"
#include "base/source.h"
#include "core/context_index.h"
#include "core/match.h"
#include "core/route.h"
#include "proto/state/rma.h"
#include "proto/state/wire.h"
#include "trace/statistics.h"

struct peer;

/* What a message's first frame says about it. */
struct envelope {
	uint64_t tag;
	uint64_t data;
	uint64_t length;
	uint32_t id; /* the sender's, for acknowledging */
	uint32_t ordinal;
	uint8_t flags; /* enum wire_flag */
};

struct receive {
	struct posted match;
	ssize_t room; /* its capacity if the fast path may fill it, or -1 */
	uint64_t flags;
	void *context;
	struct iovec iov[IOV_LIMIT];
	/* The rest is valid only where room is -1, or after receive_widen(). */
	size_t iov_count;
	size_t capacity;
	struct counter *counter;
	struct context_entry by_context; /* its "next" is NULL until a cancellation has seen it */
	/* A multi-receive buffer gives each message a slice, which is a receive too. */
	struct receive *whole;
	size_t used;
	size_t slices;
	bool retired; /* it is off the queue, and is released with its last slice */
	bool cancelled;
};

enum message_state {
	MESSAGE_WHOLE,
	MESSAGE_ARRIVING,
	MESSAGE_ANNOUNCED, /* the payload is a struct wire_window */
	MESSAGE_LOST,	   /* it was claimed, and then its sender went */
};

struct message {
	struct unexpected match;
	struct peer *peer;
	struct envelope envelope;
	uint8_t state;
	uint8_t size_class;
	uint8_t payload[];
};

enum rendezvous_state {
	RENDEZVOUS_FETCHING,
	RENDEZVOUS_DRAINING, /* a transfer has failed, and with it all those behind it */
	RENDEZVOUS_ASKED,    /* for a window, or for the data in frames */
	RENDEZVOUS_HELPED,   /* the sender is writing into the buffer */
};

/* The receiver's side of a rendezvous that a receive has taken. */
struct rendezvous {
	enum token token;
	enum rendezvous_state state;
	struct list node;
	struct peer *peer;
	struct receive *receive;
	struct envelope envelope;
	size_t length; /* what fits the receive */
	size_t started;
	size_t done;
	size_t window_start; /* its offset in the message */
	struct wire_window window;
	uint32_t transfers;
	int error;
	bool by_frames;
	bool striped; /* its transfers that are under way are */
};

#define MESSAGE_POOLS 2
#define SPARE_MESSAGES 8

/* By size class. A longer message is allocated by itself. */
extern const size_t message_pool_sizes[MESSAGE_POOLS];

struct inbox {
	struct lock *lock;
	bool directed; /* also while there is no engine, so that a source is refused, not ignored */
	struct pool receives;
	struct endpoint_statistics *statistics;
	struct posted_queue posted[2]; /* untagged, and tagged */
	struct unexpected_queue unexpected[2];
	struct routes sources;
	struct pool messages[MESSAGE_POOLS];
	struct message *spares[SPARE_MESSAGES]; /* long ones that are free, or NULL */
	size_t message_count;
	size_t message_peak;
	size_t unexpected_bytes;
	struct list throttled;	       /* peers */
	enum throttle warned;	       /* the worst that the log has told of */
	struct context_index contexts; /* of posted receives */
	struct hash claimed;	       /* messages, by the context of the peek */
	struct pool rendezvous;
	struct list engines;
	struct list domain_node;	   /* if it is shared */
	struct endpoint_statistics unseen; /* takes the counts while there is no engine */
};

void inbox_init(struct inbox *inbox, struct lock *lock);
void inbox_destroy(struct inbox *inbox);
/* Gives back the memory of unexpected messages. None is left. */
void inbox_trim(struct inbox *inbox);
/* The engine whose queue takes what concerns no message; NULL if there is none. */
struct engine *inbox_home(struct inbox *inbox);
/* After the list of engines, or the first one's bindings, have changed. */
void inbox_settle(struct inbox *inbox);
