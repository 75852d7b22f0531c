/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* The RMA part of a domain, a worker, an engine and a peer. Only rma/ and regions.c write it. */
#pragma once

#include <pthread.h>

#include "base/hash.h"
#include "memory/watch.h"
#include "proto/state/wire_rma.h"

/* The first member of whatever a transfer is for. */
enum token {
	TOKEN_REQUEST,
	TOKEN_RENDEZVOUS,
	TOKEN_FLUSH,
	TOKEN_STRIPE,
};

struct domain_rma {
	pthread_mutex_t mutex; /* guards the rest, and comes after any engine's lock */
	uint64_t last_serial;
	struct hash regions; /* by key */
	uint32_t notices;    /* the TERM_NOTICE_* that a counter has ever called for */
};

struct worker_rma {
	struct list guarded; /* unrevoked grants whose pages may be replaced */
	uint64_t watch_generation;
	uint64_t beacon;		/* as of which their pages were in place */
	struct watch_listener listener; /* while there are any */
};

struct engine_rma {
	struct hash exposures; /* by key */
	uint32_t notices;      /* the TERM_NOTICE_* that its own counters have called for */
	/* It keeps no order, and has met some peer's adapter. Read without the lock. */
	atomic_bool posts_at_once;
};

/* A walk over the segments of a remote access. */
struct segments {
	struct wire_segment items[IOV_LIMIT];
	uint64_t regions[IOV_LIMIT]; /* the serials of those that it began in */
	uint32_t continued; /* under WIRE_CONTINUED, the region of the first that is not empty */
	uint32_t count;
	uint32_t next;
};

/* The write whose WRITE_MORE frames are arriving. */
struct inbound_write {
	uint64_t left; /* 0 if there is none */
	uint64_t length;
	struct wire_access access;
	int error;
	struct segments segments;
};

/* The access that a peer's COPY has asked for. */
struct inbound_copy {
	struct wire_access access;
	bool write;
	uint64_t length;
	uint64_t done;
	struct iovec buffers[IOV_LIMIT]; /* in the peer's process */
	struct segments segments;
	struct peer *peer;
	int error;
	uint64_t idle_since; /* when this side ended its part of the last piece */
	bool alone;	     /* the peer has failed at a share */
	struct iovec share;  /* the next bytes of the region, while the peer copies them */
	struct list node;    /* among the exposure's shares then, until that shuts the gate */
};

/*
 * One read of the peer's beacon at a time proves that the writes before it are visible, and that
 * the accesses before it met the present pages. These reads are numbered.
 */
struct flush {
	enum token token;
	uint32_t rkey; /* of the beacon, on the main lane; without it there is no RDMA */
	uint64_t wanted;
	uint64_t started;
	uint64_t finished;
	bool deferred;	  /* until the next poll, since more accesses are coming */
	uint64_t vouched; /* the beacon's value that the peer has last vouched for */
	uint64_t found;
};

/* What the peer has granted. */
struct rkeys {
	struct hash by_id;   /* all that have yet to be returned */
	struct hash by_key;  /* the root of a tree of those that stand */
	struct hash refused; /* basic keys whose own rkey has failed */
	struct list returns; /* that have found no room on the link */
	unsigned int leases;
};

/* What the peer has been granted. */
struct grants {
	struct hash by_id;     /* all that have yet to be returned */
	struct hash by_window; /* those that stand */
	uint32_t last_id;
	unsigned int leases;
};

struct hold {
	struct granted *granted;
	size_t until; /* the offset in the request at which its use ends */
};

/* A write or read of one buffer and one remote range, without CQ data or a counter of its own. */
struct access {
	uint64_t flags;
	void *context;
	struct iovec local;
	uint64_t address;
	uint64_t key;
};

/* A segment that has been begun in one region must not go on in the next with that key. */
struct attachment {
	size_t from;  /* the offsets in the request of its first transfer, and of its end */
	size_t until; /* 0 if there is no attachment */
	uint32_t region;
	bool leased; /* and so the region was open after the request had been posted */
};

/* What RDMA keeps of an access for one round: from leaving the queue to its end or its return. */
struct request_rma {
	struct attachment attachment; /* outlasts the round */
	size_t began;		      /* how much had moved by then */
	uint8_t fruitless; /* rounds without progress; this and the next outlast the round */
	bool owes_notice;  /* for CQ data or a counter */
	bool guarded;	   /* it has used a guarded window, and that has yet to be checked */
	bool noticing;	   /* a NOTICE awaits its answer */
	bool announced;	   /* the target has taken it as whole */
	bool stale;	   /* it has met replaced pages */
	bool striped;
	bool plain;    /* a write that its one transfer ends */
	bool blocking; /* it is among the peer's "repeatable" */
	uint8_t hold_count;
	struct hold holds[WIRE_HOLDS_MAX];
};

struct peer_rma {
	struct rkeys rkeys;
	struct flush flush;
	uint64_t lookup;     /* the serial of the request whose LOOKUP awaits its answer, or 0 */
	uint32_t notices;    /* that await their answers */
	uint32_t repeatable; /* ordered accesses that the target may yet turn down */
	struct grants grants;
	struct inbound_write write;
	struct inbound_copy *copy; /* or NULL */
	uint64_t offered;	/* the serial of the request whose COPY awaits its COPIED, or 0 */
	uint8_t extra_share[2]; /* beyond half, that it copies of its reads and of its writes */
	bool copies_refused;	/* by the peer's system */
};

static inline void domain_rma_init(struct domain_rma *rma)
{
	*rma = (struct domain_rma){.mutex = PTHREAD_MUTEX_INITIALIZER};
}

static inline void worker_rma_init(struct worker_rma *rma)
{
	*rma = (struct worker_rma){.guarded = LIST_INITIALIZER(rma->guarded)};
}

static inline void peer_rma_init(struct peer_rma *rma)
{
	*rma = (struct peer_rma){.flush.token = TOKEN_FLUSH,
				 .rkeys.returns = LIST_INITIALIZER(rma->rkeys.returns)};
}

static inline bool peer_rma_is_arriving(const struct peer_rma *rma)
{
	return rma->write.left;
}
