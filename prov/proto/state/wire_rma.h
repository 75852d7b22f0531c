/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* The frames of writes, reads and atomics. Part of wire.h, which includes it. */
#pragma once

#include "proto/state/wire_head.h"

/* X(NAME, header, handler) */
#define WIRE_RMA_FRAMES(X)                             \
	X(WRITE, wire_write, target_on_write)          \
	X(WRITE_MORE, wire_head, target_on_write_more) \
	X(READ, wire_access, target_on_read)           \
	X(ATOMIC, wire_atomic, target_on_atomic)       \
	X(RESULT, wire_answer, initiator_on_result)    \
	X(COPY, wire_copy, target_on_copy)             \
	X(SHARE, wire_share, initiator_on_share)       \
	X(SHARED, wire_answer, target_on_shared)       \
	X(COPIED, wire_copied, initiator_on_copied)    \
	X(LOOKUP, wire_lookup, exposure_on_lookup)     \
	X(GRANT, wire_grant, rdma_on_grant)            \
	X(REVOKE, wire_answer, rkeys_on_revoke)        \
	X(RETURN, wire_answer, grant_on_return)        \
	X(NOTICE, wire_notice, target_on_notice)       \
	X(NOTED, wire_noted, round_on_noted)

/* The most that a peer may hold, until it has returned them. */
#define WIRE_GRANTS_MAX 4096
#define WIRE_LEASES_MAX 2
/* The most grants that one NOTICE names. */
#define WIRE_HOLDS_MAX 4

enum {
	/* A write or read that RDMA has begun. Behind its segments is the region of that GRANT. */
	WIRE_CONTINUED = 128,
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

/* A write or read whose buffers the target is to reach by itself. Its segments follow. */
struct PACKED wire_copy {
	struct wire_access access;
	uint8_t write;
	struct PACKED {
		uint64_t address;
		uint64_t length;
	} buffers[IOV_LIMIT];
};

/* Invites the initiator to copy a part. Whichever side claims the ticket does so. */
struct PACKED wire_share {
	struct wire_answer answer;
	uint64_t offset;
	uint64_t length;
	uint64_t address; /* in the target's process */
	uint32_t ticket;
};

/* The target has done with the buffers. Final with WIRE_LAST; else the rest goes in frames. */
struct PACKED wire_copied {
	struct wire_answer answer;
	uint64_t done;
};

/* The terms on which a window may be used. A basic region's key can hold the first four. */
enum wire_term {
	TERM_READ = 1,
	TERM_WRITE = 2,
	TERM_NOTICE_READS = 4, /* a counter counts them */
	TERM_NOTICE_WRITES = 8,
	TERM_GUARDED = 16, /* its pages can be replaced: an access must be checked afterwards */
	TERM_LEASE = 32,   /* only for the access that looked it up */
	TERM_RENEWAL = 64, /* of a GRANT that only brings the present rkeys of an earlier one */
};

/* Asks for a window at the segment's start. One GRANT with WIRE_LAST answers. */
struct PACKED wire_lookup {
	struct wire_head head;
	uint8_t right; /* TERM_READ or TERM_WRITE */
	uint8_t first; /* of its access */
	struct wire_segment segment;
};

struct PACKED wire_grant {
	struct wire_head head;
	uint32_t id; /* 0 in an answer that grants nothing */
	uint32_t terms;
	uint32_t region; /* tells it from others that have had its key */
	uint64_t key;
	uint64_t start; /* of the window, among the region's addresses */
	struct wire_window window;
	uint64_t beacon; /* as of this value, the pages of all unrevoked grants were in place */
};

enum notice_timing {
	NOTICE_LATE,	/* after the results of the access's transfers */
	NOTICE_EARLY,	/* right behind its writes, on their connection */
	NOTICE_CUT_OFF, /* it was to be early, but has come on a later connection */
};

/* Tells of RDMA on the segments that follow. With WIRE_LAST, the access is whole. */
struct PACKED wire_notice {
	struct wire_access access;
	uint8_t right;
	uint8_t timing;
	uint32_t grants[WIRE_HOLDS_MAX]; /* that it has used, or 0 */
};

/* The number is 0; ESTALE if it met replaced pages; or ECONNRESET if it was cut off. */
struct PACKED wire_noted {
	struct wire_answer answer;
	uint64_t beacon;
};

_Static_assert(sizeof(struct wire_atomic) + IOV_LIMIT * sizeof(struct wire_segment) +
			       (size_t)2 * ATOMIC_SIZE <=
		       LINK_FRAME_MAX,
	       "an atomic takes one frame");
