/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * A fid_ep: an endpoint, one side of a scalable endpoint's context, a shared receive context, or an
 * alias of one of the first two. It holds all that posting an operation needs.
 */
#pragma once

#include <rdma/fi_atomic.h>
#include <rdma/fi_tagged.h>
#include <rdma/fi_trigger.h>

#include "api/domain.h"
#include "api/offer.h"

#define KIND_FLAGS (FI_MSG | FI_TAGGED | FI_RMA | FI_ATOMIC | FI_READ | FI_WRITE)
/* Programs pass these along from their bindings or from another call. They mean nothing here. */
#define STRAY_FLAGS (KIND_FLAGS | FI_SEND | FI_RECV | FLAG_DESCRIBED)
#define STRAY_RECEIVE_FLAGS \
	(STRAY_FLAGS | COMPLETION_LEVELS | FI_INJECT | FI_REMOTE_CQ_DATA | FI_FENCE | FI_MORE)

enum side {
	TRANSMIT_SIDE,
	RECEIVE_SIDE,
	SIDES
};

struct handle {
	struct fid_ep ep;

	/* handle_update() derives these from the rest. */
	struct engine *engine; /* NULL while it cannot transmit */
	/* A buffer shorter than its limit needs no other check. The limits are 0 if all do. */
	size_t send_limit;
	size_t inject_limit;
	size_t receive_limit;
	/* A binding may change the atomic ones beside posts. They order nothing: loads are relaxed.
	 */
	_Atomic uint64_t send_flags; /* for calls that take no flags */
	_Atomic uint64_t inject_flags;
	fi_addr_t destination_mask; /* a connected endpoint's only peer is 0 */
	struct inbox *inbox;	    /* NULL while it cannot receive */
	_Atomic uint64_t receive_flags;
	fi_addr_t any_source;		    /* FI_ADDR_UNSPEC unless receives are directed */
	_Atomic uint64_t completion[SIDES]; /* FI_COMPLETION unless that is selective */
	size_t message_size;

	bool sides[SIDES];
	uint64_t defaults[SIDES];
	struct api_domain *domain;
	struct endpoint *endpoint; /* NULL in a shared receive context */
	struct context *context;   /* NULL there too, and in a scalable endpoint */
	struct handle *original;   /* itself, unless it is an alias */
	struct list aliases;	   /* a ring, with the original */
	/* Only in the temporary copy that deferred work is posted to. */
	struct fi_deferred_work *work;
};

void handle_open(struct handle *handle, struct api_domain *domain, size_t class, struct fi_ops *ops,
		 void *context);
/* After any change to what it, or its aliases, derive from. With the domain's mutex held. */
void handle_update(struct handle *handle);
/* The part of that which follows queues and counters. Other threads may be posting. */
void handle_update_flags(struct handle *handle);
/* -FI_EBUSY if it has aliases. Otherwise drops the triggered operations that wait. */
int handle_close(struct handle *handle);
/* FI_GETOPSFLAG, FI_SETOPSFLAG and FI_ALIAS. */
int handle_control(struct fid *fid, int command, void *argument);

/* These check the operation and start it, or queue it under FI_TRIGGER. */
ssize_t handle_transmit(struct handle *handle, struct post *post);
ssize_t handle_receive(struct handle *handle, struct post *post);
COLD ssize_t handle_refuse_missing_message(void);

static inline struct handle *handle_of(struct fid_ep *ep)
{
	return container_of(ep, struct handle, ep);
}

static inline struct handle *handle_of_fid(struct fid *fid)
{
	return container_of(fid, struct handle, ep.fid);
}

/* The flags of a call that has its own. */
static inline uint64_t handle_transmit_flags(const struct handle *handle, uint64_t flags)
{
	return (flags & ~STRAY_FLAGS) | load_relaxed(&handle->completion[TRANSMIT_SIDE]);
}

static inline uint64_t handle_receive_flags(const struct handle *handle, uint64_t flags)
{
	return (flags & ~STRAY_RECEIVE_FLAGS) | load_relaxed(&handle->completion[RECEIVE_SIDE]);
}

/* For injected writes and atomics, which a counter may count at the default level. */
static inline uint64_t handle_inject_memory_flags(const struct handle *handle)
{
	return load_relaxed(&handle->inject_flags) |
	       (load_relaxed(&handle->send_flags) & COMPLETION_LEVELS);
}

extern struct fi_ops_ep option_ops;
/* For the objects that have such a table but are no handles. */
extern struct fi_ops_ep passive_option_ops;
extern struct fi_ops_cm connection_ops;
extern struct fi_ops_msg message_ops;
extern struct fi_ops_tagged tagged_ops;
extern struct fi_ops_rma rma_ops;
extern struct fi_ops_atomic atomic_ops;

int atomic_query(struct fid_domain *domain, enum fi_datatype datatype, enum fi_op operation,
		 struct fi_atomic_attr *attributes, uint64_t flags);
