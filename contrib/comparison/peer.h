/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * A library that is not libfabric, run through the loops of weft bench. Each program links
 * driver.c with one file that defines these. A function that returns false has said why.
 */
#pragma once

#include <sched.h>

#include "weft/bench/loops.h"

extern const char peer_name[];
extern const struct work peer_ping_pong;
extern const struct work peer_stream;

/* Whether threads will share the endpoint. The processes are then not pinned. */
extern bool peer_threaded;
/* From 1 in such a thread. */
extern __thread uint64_t peer_lane;

static inline uint64_t peer_tag(uint64_t tag)
{
	return peer_lane << 8 | tag;
}

/* With more threads than CPUs, one that waits gives way now and then, whatever the library. */
static inline void peer_note_poll(bool fruitful)
{
	static __thread unsigned int fruitless;

	fruitless = fruitful ? 0 : fruitless + 1;
	if (fruitless % 256 == 255)
		sched_yield();
}

/* The work of weft bench's "write", "read" or "fetch-add"; or NULL. */
const struct work *peer_one_sided(const char *test);
/* Returns in two processes, for tests like the trial's work. Sets its transport, self and leader.
 */
bool peer_open(struct trial *trial);
bool peer_close(void);

/* Defines the two kinds of work, with the transport's calls inlined. */
#define PEER_WORK(transport)                                                    \
	static FLATTEN bool run_ping_pong(struct trial *trial, uint64_t rounds) \
	{                                                                       \
		return loop_ping_pong(&(transport), trial, rounds);             \
	}                                                                       \
	static FLATTEN bool run_stream(struct trial *trial, uint64_t rounds)    \
	{                                                                       \
		return loop_stream(&(transport), trial, rounds);                \
	}                                                                       \
	const struct work peer_ping_pong = PING_PONG_WORK(run_ping_pong);       \
	const struct work peer_stream = STREAM_WORK(run_stream)
