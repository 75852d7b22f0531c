/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Walks I/O vectors. */
#include "base/iov.h"

/*
 * On AMD's Zen 3, "rep movsb" takes 20 times as long when the destination's offset in its page is 1
 * to 31 bytes above the source's, as malloc()'s is above a page's. glibc uses it beyond 2 KiB.
 */
#define ALIASING_PERIOD (4 * KIB)
#define ALIASING_DISTANCE 31
#define VECTOR_COPY_MAX (2 * KIB)

static NOINLINE void copy_in_pieces(char *to, const char *from, size_t length)
{
	for (size_t done = 0; done < length; done += VECTOR_COPY_MAX)
		memcpy(to + done, from + done, min_size(VECTOR_COPY_MAX, length - done));
}

void copy_long(char *to, const char *from, size_t length)
{
	if (length > VECTOR_COPY_MAX &&
	    ((uintptr_t)to - (uintptr_t)from - 1) % ALIASING_PERIOD < ALIASING_DISTANCE)
		copy_in_pieces(to, from, length);
	else
		memcpy(to, from, length);
}

struct iovec iov_piece(const struct iovec *iov, size_t count, size_t offset)
{
	for (size_t i = 0; i < count; offset -= iov[i++].iov_len)
		if (offset < iov[i].iov_len)
			return (struct iovec){(char *)iov[i].iov_base + offset,
					      iov[i].iov_len - offset};
	return (struct iovec){0};
}

struct iovec iov_slice(const struct iovec *iov, size_t count, size_t offset, size_t limit)
{
	struct iovec piece = iov_piece(iov, count, offset);

	piece.iov_len = min_size(piece.iov_len, limit);
	return piece;
}

void iov_gather(void *to, const struct iovec *iov, size_t count, size_t offset, size_t length)
{
	struct iovec piece;

	for (size_t done = 0; done < length; done += piece.iov_len) {
		piece = iov_slice(iov, count, offset + done, length - done);
		if (!piece.iov_len)
			return;
		copy_bytes((char *)to + done, piece.iov_base, piece.iov_len);
	}
}

void iov_scatter(const struct iovec *iov, size_t count, size_t offset, const void *from,
		 size_t length)
{
	struct iovec piece;

	for (size_t done = 0; done < length; done += piece.iov_len) {
		piece = iov_slice(iov, count, offset + done, length - done);
		if (!piece.iov_len)
			return;
		if (piece.iov_base != (const char *)from + done)
			copy_bytes(piece.iov_base, (const char *)from + done, piece.iov_len);
	}
}
