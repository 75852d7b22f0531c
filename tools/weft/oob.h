/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * Joins two processes, on one host or two, by a socket over which they swap names and keep in
 * step. A function that returns false has said why.
 */
#pragma once

#include <sys/types.h>

#include "base/address.h"

struct oob {
	int fd;
	bool leader;		      /* the parent, or the side that connected */
	pid_t child;		      /* in the parent; otherwise 0 */
	char local[INET6_ADDRSTRLEN]; /* this side's IP address; empty after a fork */
	/* If set, runs while waiting for the partner, which may need us to make progress. */
	void (*idle)(void *argument);
	void *idle_argument;
};

/* Returns in both processes. The child ends with its parent. */
bool oob_fork(struct oob *oob);
/* Says where it listens, and waits for one partner. The host may be NULL, and the port 0. */
bool oob_listen(struct oob *oob, const char *host, uint16_t port);
/* Keeps trying, until the deadline, while nobody listens or answers. */
bool oob_connect(struct oob *oob, const char *host, uint16_t port, uint64_t deadline);
/* This side's TCP port. */
uint16_t oob_port(const struct oob *oob);
/* Waits for the child, if any, and returns whether it succeeded. */
bool oob_close(struct oob *oob);

/* Both sides give the same length. */
bool oob_swap(struct oob *oob, const void *ours, void *theirs, size_t length);
bool oob_barrier(struct oob *oob);
/* For a loop that spins: gives way to a partner on the same CPU, and fails if it has gone. */
bool oob_yield(struct oob *oob);
