/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * A library that is not libfabric, run through the loops of weft bench. Each program links
 * driver.c with one file that defines these. A function that returns false has said why.
 */
#pragma once

#include "weft/bench/loops.h"

extern const char peer_name[];
extern const struct work peer_ping_pong;
extern const struct work peer_stream;

/* Returns in two pinned processes, having set the trial's transport, self and leader. */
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
