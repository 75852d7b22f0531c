/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* The memory that processes share. A peer may write anything into any of it, at any time. */
#pragma once

#include <stdalign.h>

#include "link/link.h"

#define CELL_SIZE 32
#define SLOT_CELLS 4
#define RING_CELLS 512
#define SLOT_BYTES (SLOT_CELLS * CELL_SIZE - sizeof(uint32_t))
#define BULK_SIZE (256 * KIB)
#define MAILBOX_GROUP 128
#define MAILBOX_GROUPS 120
#define MAILBOX_BELLS (MAILBOX_GROUP * MAILBOX_GROUPS)
/* Processors fetch cache lines in pairs. */
#define LINE_PAIR (2 * CACHE_LINE)

/*
 * A frame begins with a cell's stamp, and may run on to the end of its slot. In the place of a
 * longer one stands its position among the bulk bytes.
 */
struct cell {
	_Atomic uint32_t stamp;
	uint8_t bytes[CELL_SIZE - sizeof(uint32_t)];
};

/* A stamp has the cell's number, from 1; the cells to the next frame, less 1; and the length. */
#define STAMP_NUMBER_SHIFT 16
#define STAMP_STEP_SHIFT 14
#define STAMP_LENGTH_MASK ((1U << STAMP_STEP_SHIFT) - 1)

struct ring_control {
	/* The reader is not polling this ring. */
	alignas(LINE_PAIR) _Atomic uint32_t wants_bell;
	/* The writer sleeps until frames are consumed. */
	_Atomic uint32_t wants_room;
	/* The reader's membarrier() reaches the writer. */
	_Atomic uint32_t may_be_hot;
	/* The reader's bulk position above its 32-bit count of cells. */
	alignas(LINE_PAIR) _Atomic uint64_t consumed;
	/* The ticket of a copy that either side may take, or 0. */
	alignas(LINE_PAIR) _Atomic uint32_t claim;
	/* How many of those the writer has taken and ended. */
	_Atomic uint32_t copies;
	/* The reader's address of the gate that a copy of the writer's has passed, or 0. */
	_Atomic uint64_t passed;
	/* The reader's addresses of that word, and of its first gate. */
	_Atomic uint64_t passed_address;
	_Atomic uint64_t gates;
};

/* One connection. Ring 0 is written by the side that dialled. */
struct channel {
	struct ring_control controls[2];
	alignas(LINE_PAIR) struct cell cells[2][RING_CELLS];
	/* A frame that starts near the end runs on into the slack, so that none is split. */
	uint8_t bulk[2][BULK_SIZE + LINK_FRAME_MAX];
};

/* One for each link, mapped by all its peers. Bytes, so that ringing needs no atomic operation. */
struct mailbox {
	/* See pulse.h. Peers read these only while they wait, and so seldom take the line away. */
	_Atomic uint32_t pulse;
	_Atomic uint32_t nudged_at; /* the pulse at the last nudge */
	_Atomic uint32_t excused;
	_Atomic uint32_t processor; /* from 1 */

	alignas(LINE_PAIR) _Atomic uint32_t rung;
	_Atomic uint32_t sleeping;
	_Atomic uint8_t groups[MAILBOX_GROUPS];
	_Atomic uint8_t bells[MAILBOX_BELLS];
};

_Static_assert(SLOT_CELLS * sizeof(struct cell) == LINE_PAIR,
	       "a small frame takes one cache line, or a pair");
_Static_assert(LINK_FRAME_MAX <= STAMP_LENGTH_MASK, "a stamp holds any length");
