/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* How long each process waited for each other one, and whose work was at the root of that. */
#pragma once

#include "weft/trace/track.h"

/* One process's times, in nanoseconds. */
struct waiter {
	const struct process *process;
	uint64_t waited;    /* for other processes */
	uint64_t preempted; /* outside its waits */
	uint64_t worked;
	uint64_t caused;	     /* all the others' waits that lead back to its work */
	uint64_t start_up;	     /* until it first sent or waited, or 0 if it has not */
	uint64_t caused_by_start_up; /* a part of "caused" */

	/* How its trace ends. */
	uint64_t active_at;  /* its latest post or completion */
	uint64_t waiting_at; /* when it last said that a wait was long, or went to sleep */

	struct episode *episode;
};

/* The time until the peer sent the message, or posted the receive, that ended a wait. */
struct wait_pair {
	const struct process *process;
	const struct process *peer;
	uint64_t count;
	uint64_t nanoseconds;
};

struct waits {
	const struct trace *trace;
	struct waiter *waiters; /* of each process */
	struct hash by_indices;
	struct vector pairs; /* sorted by waits_finish() */
};

void waits_open(struct waits *waits, const struct trace *trace);
void waits_add(struct waits *waits, const struct step *step);
void waits_finish(struct waits *waits);
void waits_close(struct waits *waits);
/* The waiters, from the one that caused the most. The caller frees the array. */
const struct waiter **waits_by_blame(const struct waits *waits);
uint64_t waits_between(const struct waits *waits, const struct process *process,
		       const struct process *peer);
