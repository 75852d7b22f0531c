/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * One context of an endpoint. Its worker's lock guards it, its peers and its requests. Every
 * function of the protocol that proto.h doesn't declare wants that lock held, unless it says
 * otherwise. docs/architecture.md has the order of the locks.
 */
#pragma once

#include <errno.h>
#include <inttypes.h>

#include "proto/state/inbox.h"
#include "proto/state/session.h"
#include "proto/state/wake.h"

/* The requests that peers may name, by id. A free entry is odd, and holds the next free id. */
struct id_table {
	uintptr_t *entries;
	uint32_t capacity;
	uint32_t first_free;
};

struct engine {
	struct lock *lock; /* its worker's and its inbox's */
	struct worker *worker;
	struct inbox *inbox;
	atomic_bool enabled;
	bool closing;
	bool shutting_down; /* a thread is in engine_shutdown(), which drops the lock */
	bool ordered;	    /* it has one of ORDERS_ON_REQUEST */
	struct bindings bindings;
	struct routes routes; /* to peers */

	struct pool requests;
	struct pool replies;
	struct id_table ids;
	struct context_index contexts; /* of its requests */
	struct hash peers;
	uint64_t address_generation;
	struct engine_rma rma;
	struct engine_call call;

	struct domain *domain;
	struct station *station;
	unsigned int context;
	struct list domain_node;
	struct list worker_node;
	struct list inbox_node;
	struct list station_node;
	struct endpoint_statistics *statistics;
	struct trace_subject subject;
	struct inbox own_inbox;
};

ALWAYS_INLINE void engine_lock(struct engine *engine)
{
	lock_acquire(engine->lock);
}

ALWAYS_INLINE void engine_unlock(struct engine *engine)
{
	lock_release(engine->lock);
}

struct context_name {
	char text[sizeof(struct address_text) + sizeof("/255")];
};

struct context_name context_name(const struct address *address, unsigned int context);
