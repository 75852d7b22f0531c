/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * Who waits for whom when a trace stops. Each process is taken to wait for one other, so following
 * the waits ends at a process that waits for nobody, or goes round a cycle.
 */
#pragma once

#include "weft/trace/summary.h"

/* How a message fails to fit a receive, from the least telling. */
enum miss {
	MISS_NONE,
	MISS_SOURCE,
	MISS_COMMUNICATOR,
	MISS_TAG,
};

struct node {
	const struct waiter *waiter;
	struct vector messages;		  /* unmatched; the summary's */
	size_t compared;		  /* operations */
	const struct leftover *operation; /* that it waits for, or NULL */
	const struct leftover *near_miss;
	enum miss miss;
	struct node *next; /* whom that needs, or NULL */
	bool finished;

	struct node *visitor;
	struct node *end; /* of its chain of waits: the last node, or one in the cycle */
	size_t waiting;	  /* in an end: how many chains have it */
	bool lasting;	  /* in an end: one of those has waited for long */
	size_t members;	  /* how many wait in the same collective */
	const struct node *missed_by; /* waits for this one in a collective that it is not in */
};

struct hang {
	struct summary *summary;
	struct node *nodes;
	size_t count;
};

static inline bool in_collective(const struct node *node)
{
	return node && node->operation && node->operation->tag.kind == TAG_COLLECTIVE;
}

void hang_open(struct hang *hang, struct summary *summary);
void hang_close(struct hang *hang);
