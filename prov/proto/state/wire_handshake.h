/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* What two endpoints say to connect, as docs/protocol.md describes it. */
#pragma once

#include "link/link.h"
#include "proto/proto.h"

#define WIRE_VERSION 2

#define HELLO_DATA_SIZE 19
#define MAC_SIZE 12

enum hello_kind {
	HELLO_NEW,
	HELLO_LANE, /* a further connection for a session */
	HELLO_CALL, /* to a passive endpoint, with a part of the connection data */
};

enum hello_flag {
	HELLO_SCOUT = 1, /* it only asks for a challenge, and is never accepted */
	HELLO_KEYED = 2, /* the dialler has a key for this link */
};

enum verdict {
	VERDICT_ACCEPTED,
	VERDICT_VERSION,
	VERDICT_KEY, /* EKEYREJECTED; or the dialler lacks one, EACCES; or the acceptor, ENOKEY */
	VERDICT_TYPE,
	VERDICT_ABSENT, /* no such context, so far */
	VERDICT_LATER,
	VERDICT_GONE, /* the session is unknown, or the endpoint is closing */
	VERDICT_MORE, /* dial again with the next part of the connection data */
	VERDICT_REJECTED,
	VERDICT_FAILED,
	VERDICT_CHALLENGE, /* to a scout: dial again */
};

/* No station gives the same one twice. */
struct PACKED challenge {
	uint64_t salt;
	uint64_t number;
};

/* A request for a connection. Its first three fields stay in every version, as in an answer. */
struct PACKED hello {
	uint16_t version;
	uint8_t kind;
	uint8_t endpoint_type;
	uint8_t context;
	uint8_t peer_context;
	uint16_t port;
	uint64_t nonce;
	uint32_t serial;
	uint8_t flags;
	uint8_t data_length;
	uint16_t ticket; /* the low bits of its challenge's number */
	union PACKED {
		struct PACKED {
			uint64_t peer_nonce;
			uint64_t source;   /* the dialler's name, as base/source.h has it */
			uint8_t interface; /* from which it dials */
		};
		struct PACKED {
			uint8_t data_offset;
			uint8_t data[HELLO_DATA_SIZE];
		};
		struct PACKED {
			uint8_t shared[1 + HELLO_DATA_SIZE - sizeof(uint32_t)];
			uint32_t introduction; /* for RDMA, where the other two leave room */
		};
	};
	uint8_t mac[MAC_SIZE];
};

struct PACKED answer {
	uint16_t version;
	uint8_t verdict;
	uint8_t data_length;
	uint16_t port;
	uint16_t error;
	uint64_t nonce;
	uint32_t introduction;
	uint8_t mac[MAC_SIZE]; /* of an acceptance */
	union PACKED {
		uint8_t data[CONNECTION_DATA_SIZE];
		struct PACKED {
			struct challenge challenge;
			uint8_t links;	    /* a bit for each kind that it listens on */
			uint8_t busy_links; /* those on which others have got through just now */
		} scouted; /* of VERDICT_CHALLENGE; VERDICT_MORE has the challenge too */
	};
	uint64_t unused;
};

/* A positive errno. */
static inline int answer_error(const struct answer *answer)
{
	return answer->error && answer->error <= EHWPOISON ? answer->error : EPROTO;
}

static inline bool hello_has_introduction(const struct hello *hello)
{
	return hello->kind != HELLO_LANE &&
	       hello->data_length - hello->data_offset <=
		       HELLO_DATA_SIZE - (int)sizeof(hello->introduction);
}

_Static_assert(sizeof(struct hello) == LINK_CONNREQ_SIZE, "a hello fills the link's connreq");
_Static_assert(sizeof(struct answer) == LINK_ANSWER_SIZE, "an answer fills the link's answer");
