/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* What two endpoints say to connect, as docs/protocol.md describes it. */
#pragma once

#include "link/link.h"
#include "proto/proto.h"

#define WIRE_VERSION 2

#define HELLO_DATA_SIZE 24

enum hello_kind {
	HELLO_NEW,
	HELLO_RESUME,
	HELLO_CALL, /* to a passive endpoint, with a part of the connection data */
};

enum hello_flag {
	HELLO_SCOUT = 1, /* it only asks whether the link leads there, and is never accepted */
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
	VERDICT_CHALLENGE, /* to a scout: dial again */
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
	uint8_t data_length;
	uint8_t data_offset;
	uint8_t flags;
	uint8_t unused;
	union PACKED {
		struct PACKED {
			uint64_t peer_nonce;
			uint32_t replaces;
			uint64_t cursor;
		};
		uint8_t data[HELLO_DATA_SIZE];
	};
};

struct PACKED answer {
	uint16_t version;
	uint8_t verdict;
	uint8_t data_length;
	uint16_t port;
	uint16_t error;
	uint64_t nonce;
	uint64_t cursor;
	uint8_t unused[16];
	union PACKED {
		uint8_t data[CONNECTION_DATA_SIZE];
		struct PACKED {
			uint8_t links;	    /* a bit for each kind that it listens on */
			uint8_t busy_links; /* those on which others have got through just now */
		} challenge;
	};
};

_Static_assert(sizeof(struct hello) == LINK_CONNREQ_SIZE, "a hello fills the link's connreq");
_Static_assert(sizeof(struct answer) == LINK_ANSWER_SIZE, "an answer fills the link's answer");
