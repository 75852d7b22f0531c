/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* The wire format, as docs/protocol.md describes it. Integers are little-endian. */
#pragma once

#include "link/types.h"
#include "proto/proto.h"

#if __BYTE_ORDER__ != __ORDER_LITTLE_ENDIAN__
#error "weft supports only little-endian processors"
#endif

#define WIRE_VERSION 1
/* The longest message that may be sent before it has matched a receive. */
#define WIRE_EAGER_MAX (256 * KIB)

/* X(NAME, header, handler) */
#define WIRE_FRAMES(X)                                   \
	X(MESSAGE, wire_message, arrival_message)        \
	X(BEGIN, wire_begin, arrival_begin)              \
	X(OFFER, wire_offer, arrival_offer)              \
	X(MORE, wire_head, arrival_more)                 \
	X(PULL, wire_pull, offer_handle_pull)            \
	X(WINDOW, wire_next, pull_handle_window)         \
	X(DATA, wire_answer, pull_handle_data)           \
	X(HELP, wire_help, offer_handle_help)            \
	X(HELPED, wire_answer, pull_handle_helped)       \
	X(WRITE, wire_write, target_handle_write)        \
	X(READ, wire_access, target_handle_read)         \
	X(ATOMIC, wire_atomic, target_handle_atomic)     \
	X(RESULT, wire_answer, access_handle_result)     \
	X(ACK, wire_answer, request_handle_ack)          \
	X(GRANT, wire_grant, keys_handle_grant)          \
	X(REVOKE, wire_revoke, keys_handle_revoke)       \
	X(REVOKED, wire_revoke, exposure_handle_revoked) \
	X(PAUSE, wire_head, output_handle_pause)         \
	X(RESUME, wire_head, output_handle_resume)       \
	X(BYE, wire_head, session_handle_bye)

enum wire_type {
#define X(name, ...) WIRE_##name,
	WIRE_FRAMES(X)
#undef X
};

enum wire_flag {
	WIRE_TAGGED = 1,
	WIRE_HAS_DATA = 2,
	WIRE_ACK_ARRIVAL = 4,
	WIRE_ACK_MATCH = 8,
	WIRE_FETCH = 16,  /* an atomic that returns the old values */
	WIRE_LAST = 32,	  /* a result that also acknowledges */
	WIRE_STREAM = 64, /* a pull that wants frames, not a window */
};

struct PACKED wire_head {
	uint8_t type;
	uint8_t flags;
	uint16_t number; /* of an access, its segments; of an answer, a positive errno; else 0 */
};

struct PACKED wire_message {
	struct wire_head head;
	uint64_t tag;
	uint64_t data;
};

struct PACKED wire_begin {
	struct wire_message message;
	uint32_t id;
	uint64_t length;
};

/* Part of a message that the receiver may fetch by itself. */
struct PACKED wire_window {
	uint64_t address;
	uint64_t length;
	uint32_t key;
};

struct PACKED wire_offer {
	struct wire_begin begin;
	struct wire_window window;
};

struct PACKED wire_answer {
	struct wire_head head;
	uint32_t id;
};

struct PACKED wire_pull {
	struct wire_answer answer;
	uint64_t offset;
	uint64_t length;
};

struct PACKED wire_next {
	struct wire_answer answer;
	struct wire_window window;
};

struct PACKED wire_help {
	struct wire_pull pull;
	uint64_t address;
	uint32_t ticket;
};

/* Each of the three accesses has its segments behind its header, and then any payload. */
struct PACKED wire_segment {
	uint64_t address;
	uint64_t length;
	uint64_t key;
};

struct PACKED wire_access {
	struct wire_head head;
	uint32_t id;
	uint64_t data;
};

struct PACKED wire_write {
	struct wire_access access;
	uint64_t done; /* bytes before the segments that the adapter has written */
};

struct PACKED wire_atomic {
	struct wire_access access;
	uint16_t datatype;
	uint16_t operation;
};

struct PACKED wire_grant {
	struct wire_head head;
	uint32_t rights; /* FI_REMOTE_READ and FI_REMOTE_WRITE */
	uint64_t key;
	uint64_t start; /* of the window, among the region's addresses */
	struct wire_window window;
	uint32_t flush_key;
	uint64_t flush_address;
};

struct PACKED wire_revoke {
	struct wire_head head;
	uint32_t window_key;
	uint64_t key;
};

#define HELLO_DATA_SIZE 24

enum hello_kind {
	HELLO_NEW,
	HELLO_RESUME,
	HELLO_CALL, /* to a passive endpoint, with a part of the connection data */
};

enum verdict {
	VERDICT_ACCEPTED,
	VERDICT_VERSION,
	VERDICT_JOB,
	VERDICT_TYPE,
	VERDICT_ABSENT, /* no such context, so far */
	VERDICT_LATER,
	VERDICT_GONE, /* the session is unknown, or the endpoint is closing */
	VERDICT_MORE, /* dial again with the next part of the connection data */
	VERDICT_REJECTED,
	VERDICT_FAILED,
};

/* A request for a connection. Its first three fields stay in every version, as in an answer. */
struct PACKED hello {
	uint16_t version;
	uint8_t kind;
	uint8_t endpoint_type;
	uint8_t context;
	uint8_t peer_context;
	uint16_t port;
	uint64_t job;
	uint64_t nonce;
	uint32_t serial;
	uint16_t expected;
	uint8_t data_length;
	uint8_t data_offset;
	union PACKED {
		struct PACKED {
			uint64_t peer_nonce;
			uint32_t replaces;
		};
		uint8_t data[HELLO_DATA_SIZE];
	};
};

struct PACKED answer {
	uint16_t version;
	uint8_t verdict;
	uint8_t data_length;
	uint16_t port;
	uint16_t expected;
	uint64_t nonce;
	uint16_t error;
	uint8_t unused[22];
	uint8_t data[CONNECTION_DATA_SIZE];
};

_Static_assert(sizeof(struct hello) == LINK_REQUEST_SIZE, "a hello fills the link's request");
_Static_assert(sizeof(struct answer) == LINK_ANSWER_SIZE, "an answer fills the link's answer");
_Static_assert(sizeof(struct wire_message) == 20, "40 bytes of payload share its cache line");
_Static_assert(sizeof(struct wire_atomic) + IOV_LIMIT * sizeof(struct wire_segment) +
			       (size_t)2 * ATOMIC_SIZE <=
		       LINK_FRAME_MAX,
	       "an atomic takes one frame");
