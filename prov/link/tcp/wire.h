/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* What crosses a TCP connection, as docs/tcp.md describes it. Integers are little-endian. */
#pragma once

#include "link/link.h"

#define OPENING_MAGIC "weft"

enum opening_kind {
	OPENING_REQUEST,
	OPENING_ACCEPTED,
	OPENING_REJECTED,
	OPENING_FAILED,	      /* with a positive errno, and without the protocol's words */
	OPENING_CONFIRMATION, /* this one byte alone: the dialler will read all that follows */
};

/* The first bytes in each direction. A request ends after LINK_CONNREQ_SIZE of the words. */
struct PACKED opening {
	char magic[4];
	uint16_t kind;
	union {
		uint16_t error; /* of OPENING_FAILED */
		uint16_t bell;	/* else the UDP port for nudges, at the socket's address, or 0 */
	};
	uint8_t words[LINK_ANSWER_SIZE];
};

#define OPENING_REQUEST_SIZE (offsetof(struct opening, words) + LINK_CONNREQ_SIZE)

/*
 * Then come records. Each begins with a 16-bit prefix: the length of the frame that follows, or one
 * of these. A cursor counts their bytes: of whole records, and of any part of a bulk payload.
 */
#define RECORD_PREFIX sizeof(uint16_t)
#define RECORD_MAX (RECORD_PREFIX + LINK_FRAME_MAX)
/* Asks the receiver's kernel to acknowledge what it has, without delay. */
#define RECORD_PROBE 0
/* Plus the length of the head. */
#define RECORD_BULK 0x8000

/* The head and the payload follow. */
struct PACKED bulk_record {
	uint16_t prefix;
	uint32_t length; /* of the payload, not 0 */
	/* Keeps the kernel's copy of a page's or malloc()'s bytes off the case in copy_long(). */
	uint8_t padding[42];
};
