/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * Runs one piece of work between two new processes, on this host or on this one and the other.
 * Nothing that it does to them, or to their socket, reaches the next piece.
 */
#pragma once

#include "weft/doctor/errand.h"
#include "weft/oob.h"

struct meeting {
	struct oob *control; /* to the other host's command; NULL on one host */
	const char *host;    /* the other one, on the side that connects */
	uint16_t port;
	const char *address; /* this side's, or NULL */
	const char *links;   /* for FI_WEFT_LINKS, or NULL */
	uint64_t timeout;
	bool (*work)(struct meeting *meeting, struct oob *oob);
	const void *argument;
	/* The work may set these. */
	bool follower_dies;
	double figures[8]; /* the leader's, which both hosts get */
};

/* Whether both sides succeeded. If not, the errand has what was said. */
bool meeting_run(struct meeting *meeting, struct errand *errand);
