/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* The RMA part of a domain, a worker, an engine and a peer. Only rma/ and regions.c write it. */
#pragma once

#include <pthread.h>

#include "base/hash.h"
#include "base/list.h"
#include "proto/state/wire_rma.h"

/* The first member of whatever a transfer is for. */
enum token {
	TOKEN_REQUEST,
	TOKEN_RENDEZVOUS,
	TOKEN_FLUSH,
};

struct domain_rma {
	pthread_mutex_t mutex; /* guards the rest, and comes after any engine's lock */
	uint64_t last_serial;
	struct hash regions; /* by key */
};

struct worker_rma {
	struct list watched; /* windows whose pages may be replaced */
	uint64_t watch_generation;
};

struct engine_rma {
	struct hash exposures; /* by key */
};

/* A walk over the segments of a remote access. */
struct segments {
	struct wire_segment items[IOV_LIMIT];
	uint64_t regions[IOV_LIMIT]; /* the serials of those that it began in */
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

/* One RDMA read at a time proves that all the writes before it are visible. They are numbered. */
struct flush {
	enum token token;
	uint32_t rkey;
	uint64_t address;
	uint64_t wanted;
	uint64_t started;
	uint64_t finished;
	uint8_t byte;
};

/* What RDMA keeps of an access, from when it leaves the queue. */
struct request_rma {
	size_t began; /* how much had moved by then */
};

struct peer_rma {
	struct hash rkeys;  /* what it has granted, by region key */
	struct hash grants; /* what it has been granted, by rkey */
	struct flush flush;
	struct inbound_write write;
};

static inline void domain_rma_init(struct domain_rma *rma)
{
	*rma = (struct domain_rma){.mutex = PTHREAD_MUTEX_INITIALIZER};
}

static inline void worker_rma_init(struct worker_rma *rma)
{
	*rma = (struct worker_rma){.watched = LIST_INITIALIZER(rma->watched)};
}

static inline void peer_rma_init(struct peer_rma *rma)
{
	*rma = (struct peer_rma){.flush.token = TOKEN_FLUSH};
}

static inline bool peer_rma_is_arriving(const struct peer_rma *rma)
{
	return rma->write.left;
}
