/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * The outgoing bytes of one connection, from the oldest that the peer may lack to the newest. They
 * are counted from the connection's first.
 */
#pragma once

#include <sys/uio.h>

#include "base/list.h"
#include "link/bulk.h"

#define CHUNK_BYTES (32 * KIB - 128)

/* What is left of a bulk record. */
struct bulk_rest {
	uint32_t left;
	uint32_t head_length;
	uint8_t head[BULK_HEAD_MAX];
};

/* Bytes of the link's own, and then perhaps a payload that the application has lent. */
struct chunk {
	struct chunk *next;
	size_t length;
	struct iovec loan;
	struct bulk_rest continued; /* by the first bytes; a replay uses it as room for a head */
	uint8_t bytes[CHUNK_BYTES];
};

/* Spare chunks, which a link's connections share. */
struct stock {
	struct chunk *first;
	size_t count;
	size_t taken; /* those that are in backlogs */
};

/* All zero when new. */
struct backlog {
	struct chunk *oldest;
	struct chunk *newest;
	struct chunk *sending; /* holds "sent", or ends there */
	uint64_t oldest_at;
	uint64_t sending_at;
	uint64_t sent; /* so many are in the socket's hands */
	uint64_t end;
};

/* Makes it hold so many chunks. False when memory has run out. */
bool stock_fill(struct stock *stock, size_t count);
void stock_clear(struct stock *stock);

/* Adds a chunk from the stock, which has one. */
void backlog_extend(struct backlog *backlog, struct stock *stock);
/* Behind its record. The stock has the chunks for it. */
void backlog_copy(struct backlog *backlog, struct stock *stock, struct bulk_rest payload,
		  const void *bytes);
/* Behind bytes that were just added. */
void backlog_lend(struct backlog *backlog, struct iovec loan);
/* Describes unsent bytes, and returns the count of pieces. */
size_t backlog_gather(const struct backlog *backlog, struct iovec *pieces, size_t limit);
/* So many more bytes have been sent. */
void backlog_advance(struct backlog *backlog, size_t length);
/* Gives back the chunks that end by that place, which is not past "sent". Keeps the newest. */
void backlog_release(struct backlog *backlog, struct stock *stock, uint64_t arrived);
void backlog_clear(struct backlog *backlog, struct stock *stock);

static inline size_t chunk_span(const struct chunk *chunk)
{
	return chunk->length + chunk->loan.iov_len;
}

/* The contiguous room at backlog_tail(). */
static inline size_t backlog_room(const struct backlog *backlog)
{
	const struct chunk *chunk = backlog->newest;

	return chunk && !chunk->loan.iov_len ? CHUNK_BYTES - chunk->length : 0;
}

static inline uint8_t *backlog_tail(const struct backlog *backlog)
{
	return backlog->newest->bytes + backlog->newest->length;
}

/* So many bytes have been stored at the tail. */
static inline void backlog_grow(struct backlog *backlog, size_t length)
{
	backlog->newest->length += length;
	backlog->end += length;
}

static inline size_t backlog_unsent(const struct backlog *backlog)
{
	return backlog->end - backlog->sent;
}
