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
	X(GRANT, wire_grant, rkeys_on_grant)           \
	X(REVOKE, wire_revoke, rkeys_on_revoke)        \
	X(REVOKED, wire_revoke, exposure_on_revoked)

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
	uint32_t flush_rkey;
	uint64_t flush_address;
};

struct PACKED wire_revoke {
	struct wire_head head;
	uint32_t rkey;
	uint64_t key;
};

_Static_assert(sizeof(struct wire_atomic) + IOV_LIMIT * sizeof(struct wire_segment) +
			       (size_t)2 * ATOMIC_SIZE <=
		       LINK_FRAME_MAX,
	       "an atomic takes one frame");
