/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* The frames, as docs/protocol.md describes them. Integers are little-endian. */
#pragma once

#include "proto/state/wire_paths.h"
#include "proto/state/wire_rma.h"

/* The longest message that may be sent before it has matched a receive. */
#define WIRE_EAGER_MAX (512 * KIB)

/* The longest that a throttled sender still sends so, unless it is injected. */
#define WIRE_THROTTLED_MAX 256
/* The most operations whose answers a peer may await, besides those that wait for a receive. */
#define WIRE_UNANSWERED_MAX 4096

/* The number of a THROTTLE. */
enum throttle {
	THROTTLE_NONE,
	THROTTLE_ANNOUNCE, /* messages become rendezvous */
	THROTTLE_PAUSE,	   /* messages wait */
};

/* X(NAME, header, handler) */
#define WIRE_FRAMES(X)                               \
	X(MESSAGE, wire_message, arrival_on_message) \
	X(BEGIN, wire_begin, arrival_on_begin)       \
	X(MORE, wire_head, arrival_on_more)          \
	X(RTS, wire_rts, arrival_on_rts)             \
	X(CTS, wire_cts, rendezvous_on_cts)          \
	X(WINDOW, wire_next, rendezvous_on_window)   \
	X(DATA, wire_answer, rendezvous_on_data)     \
	X(HELP, wire_help, rendezvous_on_help)       \
	X(HELPED, wire_answer, rendezvous_on_helped) \
	X(ACK, wire_answer, request_on_ack)          \
	X(CANCEL, wire_answer, unexpected_on_cancel) \
	X(THROTTLE, wire_head, requests_on_throttle) \
	X(BYE, wire_head, peer_on_bye)               \
	X(PATHS, wire_paths, news_on_paths)          \
	WIRE_RMA_FRAMES(X)

enum wire_type {
#define X(name, ...) WIRE_##name,
	WIRE_FRAMES(X)
#undef X
};

/* It begins as a struct wire_head does. */
struct PACKED wire_message {
	uint8_t type;
	uint8_t flags;
	uint64_t tag;
	uint64_t data;
};

struct PACKED wire_begin {
	struct wire_message message;
	uint32_t id;
	uint64_t length;
};

struct PACKED wire_rts {
	struct wire_begin begin;
	struct wire_window window;
};

struct PACKED wire_cts {
	struct wire_answer answer;
	uint64_t offset;
	uint64_t length;
};

struct PACKED wire_next {
	struct wire_answer answer;
	struct wire_window window;
};

struct PACKED wire_help {
	struct wire_cts cts;
	uint64_t address;
	uint32_t ticket;
};

_Static_assert(sizeof(struct wire_message) == 18,
	       "with 8 bytes and a verbs packet's 6, it fits the 32 that mlx5 puts into a CQE");
