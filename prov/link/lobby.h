/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * A listening socket, and the visitors who have connected to it and have yet to speak. They are
 * bounded in number and in time.
 */
#pragma once

#include "base/clock.h"
#include "base/compiler.h"

#define LOBBY_SEATS 64
#define LOBBY_PATIENCE (5 * SECOND)

struct lobby {
	int descriptor; /* readable when lobby_next() has work */
	int socket;
	int spare; /* given up, when descriptors have run out, to say so to the visitor */
	int timer; /* open only while somebody waits */
	/* Tells a visitor why the socket is about to close. -EAGAIN asks for another try. */
	void (*turn_away)(int socket, int error);
	size_t count;
	struct visitor {
		int socket;
		uint64_t leaves_at;
	} visitors[LOBBY_SEATS]; /* the oldest first */
};

/* Takes a bound socket over, also on error. -EADDRINUSE is not logged. */
int lobby_open(struct lobby *lobby, int socket, void (*turn_away)(int socket, int error));
void lobby_close(struct lobby *lobby);
/* The socket of a visitor who has spoken or left, for descriptor_close(); or -1. */
int lobby_next(struct lobby *lobby);
