/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Keeps outgoing bytes in a list of chunks. */
#include "link/tcp/backlog.h"

#include <assert.h>
#include <stdlib.h>

#include "base/iov.h"

/* About what the kernel lets one socket have in flight. */
#define STOCK_MAX 128

static void stock_add(struct stock *stock, struct chunk *chunk)
{
	if (stock->count == STOCK_MAX) {
		free(chunk);
		return;
	}
	chunk->next = stock->first;
	stock->first = chunk;
	stock->count++;
}

static void stock_put(struct stock *stock, struct chunk *chunk)
{
	stock->taken--;
	stock_add(stock, chunk);
}

static struct chunk *stock_take(struct stock *stock)
{
	struct chunk *chunk = stock->first;

	stock->first = chunk->next;
	stock->count--;
	stock->taken++;
	return chunk;
}

bool stock_fill(struct stock *stock, size_t count)
{
	assert(count <= STOCK_MAX);
	while (stock->count < count) {
		struct chunk *chunk = malloc(sizeof(*chunk));

		if (!chunk)
			return false;
		stock_add(stock, chunk);
	}
	return true;
}

void stock_clear(struct stock *stock)
{
	while (stock->first)
		free(stock_take(stock));
}

void backlog_extend(struct backlog *backlog, struct stock *stock)
{
	struct chunk *chunk = stock_take(stock);

	chunk->next = NULL;
	chunk->length = 0;
	chunk->loan = (struct iovec){0};
	chunk->continued = (struct bulk_rest){0};
	if (backlog->newest)
		backlog->newest->next = chunk;
	else
		backlog->oldest = backlog->sending = chunk;
	backlog->newest = chunk;
}

void backlog_copy(struct backlog *backlog, struct stock *stock, struct bulk_rest payload,
		  const void *bytes)
{
	for (size_t done = 0, length; payload.left; done += length, payload.left -= length) {
		if (!backlog_room(backlog)) {
			backlog_extend(backlog, stock);
			backlog->newest->continued = payload;
		}
		length = min_size(backlog_room(backlog), payload.left);
		copy_bytes(backlog_tail(backlog), (const uint8_t *)bytes + done, length);
		backlog_grow(backlog, length);
	}
}

void backlog_lend(struct backlog *backlog, struct iovec loan)
{
	assert(!backlog->newest->loan.iov_len);
	backlog->newest->loan = loan;
	backlog->end += loan.iov_len;
}

size_t backlog_gather(const struct backlog *backlog, struct iovec *pieces, size_t limit)
{
	size_t skip = backlog->sent - backlog->sending_at;
	size_t count = 0;

	for (struct chunk *chunk = backlog->sending; chunk && count + 2 <= limit;
	     chunk = chunk->next, skip = 0) {
		size_t loan_skip = skip - min_size(skip, chunk->length);

		if (skip < chunk->length)
			pieces[count++] = (struct iovec){chunk->bytes + skip, chunk->length - skip};
		if (loan_skip < chunk->loan.iov_len)
			pieces[count++] = (struct iovec){(char *)chunk->loan.iov_base + loan_skip,
							 chunk->loan.iov_len - loan_skip};
	}
	return count;
}

void backlog_advance(struct backlog *backlog, size_t length)
{
	assert(length <= backlog_unsent(backlog));
	backlog->sent += length;
	while (backlog->sending != backlog->newest &&
	       backlog->sending_at + chunk_span(backlog->sending) <= backlog->sent) {
		backlog->sending_at += chunk_span(backlog->sending);
		backlog->sending = backlog->sending->next;
	}
}

void backlog_release(struct backlog *backlog, struct stock *stock, uint64_t arrived)
{
	for (struct chunk *chunk; (chunk = backlog->oldest) != backlog->sending &&
				  backlog->oldest_at + chunk_span(chunk) <= arrived;) {
		backlog->oldest_at += chunk_span(chunk);
		backlog->oldest = chunk->next;
		stock_put(stock, chunk);
	}
}

void backlog_clear(struct backlog *backlog, struct stock *stock)
{
	for (struct chunk *chunk; (chunk = backlog->oldest);) {
		backlog->oldest = chunk->next;
		stock_put(stock, chunk);
	}
}
