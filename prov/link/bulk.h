/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * The part of link.h by which a link moves long payloads straight between its device and the
 * application's memory. It is for frames whose payload may be cut anywhere: a bulk frame arrives
 * as any number of frames, each with the whole head and the next bytes of the payload.
 */
#pragma once

#include <sys/uio.h>

#include "base/compiler.h"

#define BULK_HEAD_MAX 16
/* Below this, a payload fits one frame. */
#define BULK_MIN (8 * KIB + 1)

enum bulk_mode {
	BULK_COPIED, /* it goes out at once, and is free when send() returns */
	/* It stays readable until the peer has answered the frame, or the connection is closed. */
	BULK_LENT,
	BULK_HELD, /* lent, and it may wait for more: the caller calls push() within a millisecond
		    */
};

struct connection;
struct frame;
struct link;

struct link_bulk {
	/* Whether commit() would hold a frame now, since several were sent with no poll in between.
	 */
	bool (*is_in_burst)(struct connection *connection);
	/* Takes a prefix of the payload. Returns its length, or 0 as reserve() returns NULL. */
	size_t (*send)(struct connection *connection, const void *head, size_t head_length,
		       struct iovec payload, enum bulk_mode mode);
	/*
	 * After poll() or peek() has found nothing: the head of a frame whose payload the link has
	 * yet to fetch. The caller must then call fill(), and peek() again.
	 */
	bool (*next_gap)(struct link *link, struct frame *head);
	/*
	 * Fetches payload into the place, and returns how much. That counts as a frame which has
	 * been consumed. Without a place, the payload comes by peek().
	 */
	size_t (*fill)(struct link *link, struct iovec place);
};
