/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* The frame by which two sides keep track of their lanes. Part of wire.h, which includes it. */
#pragma once

#include "base/address.h"
#include "proto/state/wire_head.h"

/* The most lanes that a side keeps, and so the most records that it sends of its own. */
#define WIRE_LANES_MAX 64

/* A listener of the sender's. */
struct PACKED wire_listener {
	uint8_t kind;
	uint8_t interface;
	uint8_t prefix_length;
	uint32_t speed; /* in megabits a second, or 0 */
	struct address address;
};

enum record_flag {
	RECORD_HAS_CURSOR = 1, /* the sender has the receiver's cursor */
	RECORD_FINAL = 2,      /* and knows that the receiver has this one: it wants no answer */
};

/* A lane that has ended at the sender. */
struct PACKED wire_record {
	uint64_t lane;
	uint64_t cursor;
	uint8_t flags;
	uint8_t error; /* ETIMEDOUT or ENODEV if its path has failed there, or else 0 */
};

/* It is never sent again. Behind it are "number" listeners, and then the records. */
struct PACKED wire_paths {
	struct wire_head head;
	uint64_t lane; /* on which it travels */
	uint32_t beacon_rkey;
};
