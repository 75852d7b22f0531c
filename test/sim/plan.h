/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * What the two applications are to do, and how far they are. Only one side reaches each region, and
 * no two of its accesses overlap unless an order holds between them. So the outcome is known: it is
 * that of carrying them out one by one, in the order of posting.
 */
#pragma once

#include "core/completion_queue.h"
#include "core/counter.h"
#include "proto/proto.h"
#include "sim.h"

#define OPERATIONS_MAX 40
#define TAGS 3
/* The first lasts. The second may be closed at any time. */
#define REGIONS 2
#define REGION_SIZE_MAX (20 * KIB)

struct operation {
	uint64_t flags;
	unsigned int tag;
	unsigned int region;
	size_t offset;
	size_t length;
	uint8_t *bytes;	   /* what it sends, writes or adds */
	uint8_t *buffer;   /* what the protocol is given */
	uint8_t *expected; /* what it must fetch */
	bool late;	   /* its region was closed when it was posted */
	bool cancelled;	   /* fi_cancel() was called for it */
	bool done;
	int error;
	bool noticed; /* the peer has received it, or its CQ data */
};

struct posted_receive {
	unsigned int tag;
	uint8_t *buffer;
	const struct operation *message; /* once it is done */
};

struct exposed {
	struct region *region; /* NULL once it is closed */
	uint64_t key;
	uint8_t *memory;
	uint8_t *reference; /* after all accesses posted so far, or as it was closed */
	uint8_t *in_doubt;  /* a byte for each that a failed write may or may not have changed */
};

struct application {
	struct operation operations[OPERATIONS_MAX];
	unsigned int count;
	unsigned int posted;
	unsigned int done;
	/* One for each of the peer's messages, in an order of their own. */
	struct posted_receive receives[OPERATIONS_MAX];
	unsigned int receive_count;
	unsigned int receives_posted;
	unsigned int notices_owed; /* the peer's messages and CQ data that must yet come */
	struct exposed regions[REGIONS];
	struct completion_queue queue;
	struct engine *engine;
};

struct plan {
	struct application sides[SIDES];
	size_t region_size;
	bool ordered;
	bool basic;
	bool any_tag;
};

extern struct plan plan;

static inline bool is_message(const struct operation *operation)
{
	return operation->flags & FI_TAGGED;
}

static inline bool changes_memory(const struct operation *operation)
{
	return operation->flags & (FI_WRITE | FI_ATOMIC);
}

static inline bool is_noticed_by_peer(const struct operation *operation)
{
	return operation->flags & FI_REMOTE_CQ_DATA;
}

static inline bool overlap(const struct operation *a, const struct operation *b)
{
	return !is_message(a) && !is_message(b) && a->region == b->region &&
	       a->offset < b->offset + b->length && b->offset < a->offset + a->length;
}

/* plan.c */
void plan_draw(void);
/* Whether a side's next operation overlaps none that it has no order with. */
bool plan_allows_next(const struct application *own);

/* reference.c. An operation has been posted, or has completed; or something has come to a side. */
void reference_post(int side, struct operation *operation);
void reference_complete(int side, struct operation *operation, int error);
void reference_arrive(int side, const struct completion *completion);
void reference_check_end(int side);
