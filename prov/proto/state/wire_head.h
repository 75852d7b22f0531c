/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* What the frames of messages and of accesses have in common. Part of wire.h. */
#pragma once

#include "link/link.h"
#include "link/remote_memory.h"
#include "proto/proto.h"

#if __BYTE_ORDER__ != __ORDER_LITTLE_ENDIAN__
#error "weft supports only little-endian processors"
#endif

enum wire_flag {
	WIRE_TAGGED = 1,
	WIRE_HAS_DATA = 2,
	WIRE_ACK_ARRIVAL = 4,
	WIRE_ACK_MATCH = 8,
	WIRE_FETCH = 16,  /* an atomic that returns the old values */
	WIRE_LAST = 32,	  /* a result that also acknowledges */
	WIRE_STREAM = 64, /* a CTS that wants frames, not a window */
};

struct PACKED wire_head {
	uint8_t type;
	uint8_t flags;
	uint16_t number; /* of an access, its segments; of an answer, a positive errno; else 0 */
};

struct PACKED wire_answer {
	struct wire_head head;
	uint32_t id;
};

/* Of one range of memory, for each of its owner's rails; 0 where it is not pinned. */
struct PACKED rkey_set {
	uint32_t by_rail[LINK_RAILS_MAX];
};

/* A range of the sender's memory that the peer may reach by itself. */
struct PACKED wire_window {
	uint64_t address;
	uint64_t length;
	struct rkey_set rkeys;
};

/*
 * What follows a frame's header. A local peer can still write it: read each byte once.
 *
 * A frame's handler gets this and a private copy of the header. It returns 0; -EPROTO for a frame
 * that breaks the protocol; or -ENOMEM, having changed nothing, to be given the frame again.
 */
struct payload {
	const uint8_t *bytes;
	size_t length;
};
