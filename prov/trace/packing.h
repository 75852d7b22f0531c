/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Packs a stream's events into a tenth of their size: each is stored as what has changed. */
#pragma once

#include "trace/format.h"

#define PACKING_WORDS 5
#define PACKING_HISTORY 64
/* The most that an event takes, without a mark's text. */
#define PACKED_EVENT_MAX (2 + 10 * (1 + PACKING_WORDS))

/* What the events of a block have left behind. All zeros at its beginning. */
struct packing {
	uint64_t time;
	uint64_t words[PACKING_HISTORY][PACKING_WORDS]; /* of the latest event of each type */
};

/*
 * Makes a block's body of events, among which each mark is followed by its text. There must be room
 * for PACKED_EVENT_MAX bytes for each. Returns the length.
 */
size_t packing_write(uint8_t *bytes, const struct fi_weft_event *events, size_t count);
/* Returns the length of the next event, without a mark's text, or 0 if it is not all there. */
size_t packing_read(struct packing *packing, const uint8_t *bytes, size_t length,
		    struct fi_weft_event *event);
