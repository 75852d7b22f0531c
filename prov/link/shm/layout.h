/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* The memory that processes share. A peer may write anything into any of it, at any time. */
#pragma once

#include <stdalign.h>

#include "link/types.h"

#define RING_SLOTS 128
#define SLOT_BYTES 124
#define BULK_SIZE (256 * KIB)
#define MAILBOX_GROUP 128
#define MAILBOX_GROUPS 120
#define MAILBOX_BELLS (MAILBOX_GROUP * MAILBOX_GROUPS)
/* Processors fetch cache lines in pairs. */
#define LINE_PAIR (2 * CACHE_LINE)

/* A frame, or for a longer one its position among the bulk bytes. */
struct slot {
	_Atomic uint32_t stamp; /* the frame's number, from 1, above its 16-bit length */
	uint8_t bytes[SLOT_BYTES];
};

struct ring_control {
	/* The reader is not polling this ring. */
	alignas(LINE_PAIR) _Atomic uint32_t wants_bell;
	/* The writer sleeps until frames are consumed. */
	_Atomic uint32_t wants_room;
	/* The reader's bulk position above its 32-bit count of frames. */
	alignas(LINE_PAIR) _Atomic uint64_t consumed;
	/* The ticket of a copy that either side may take, or 0. */
	alignas(LINE_PAIR) _Atomic uint32_t claim;
};

/* One connection. Ring 0 is written by the side that dialled. */
struct channel {
	struct ring_control controls[2];
	alignas(LINE_PAIR) struct slot slots[2][RING_SLOTS];
	/* A frame that starts near the end runs on into the slack, so that none is split. */
	uint8_t bulk[2][BULK_SIZE + LINK_FRAME_MAX];
};

/* One for each link, mapped by all its peers. Bytes, so that ringing needs no atomic operation. */
struct mailbox {
	_Atomic uint32_t rung;
	_Atomic uint32_t sleeping;
	_Atomic uint8_t groups[MAILBOX_GROUPS];
	_Atomic uint8_t bells[MAILBOX_BELLS];
};

_Static_assert(sizeof(struct slot) == LINE_PAIR, "a small frame takes one cache line, or a pair");
_Static_assert(LINK_FRAME_MAX <= UINT16_MAX, "a stamp holds any length");
