/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Tests of base/iov. */
#include "base/iov.h"

#include "unit.h"

#define TOTAL 26

static const char alphabet[] = "abcdefghijklmnopqrstuvwxyz0123456789";

Test(iov, copies_exactly_at_every_small_length)
{
	copy_bytes(NULL, NULL, 0);
	for (size_t length = 0; length <= 32; length++) {
		char to[40] = {0};
		char expected[40] = {0};

		memcpy(expected + 1, alphabet, length);
		copy_bytes(to + 1, alphabet, length);
		cr_assert_arr_eq(to, expected, sizeof(to));
	}
}

Test(iov, copies_exactly_at_every_distance_within_a_page)
{
	static char from[16 * KIB];
	const size_t length = 5000;

	for (size_t i = 0; i < length; i++)
		from[i] = (char)(1 + i % 251);
	for (char *to = from + 8 * KIB - 1; to <= from + 8 * KIB + 32; to++) {
		memset(from + length, 0, sizeof(from) - length);
		copy_bytes(to, from, length);
		cr_assert_arr_eq(to, from, length);
		cr_assert(!to[-1] && !to[length]);
	}
}

Test(iov, scatters_and_gathers_every_range)
{
	for (size_t offset = 0; offset <= TOTAL + 1; offset++) {
		for (size_t length = 0; length <= TOTAL + 1; length++) {
			char store[64] = {0};
			char expected[64] = {0};
			char back[32] = {0};
			/* Out of order in memory, with an empty piece between. */
			struct iovec iov[] = {{store + 40, 3}, {NULL, 0}, {store + 1, TOTAL - 3}};
			size_t fits = offset < TOTAL ? min_size(length, TOTAL - offset) : 0;

			for (size_t at = offset; at < offset + fits; at++)
				expected[at < 3 ? 40 + at : at - 2] = alphabet[at - offset];
			iov_scatter(iov, 3, offset, alphabet, length);
			cr_assert_arr_eq(store, expected, sizeof(store));
			iov_gather(back, iov, 3, offset, length);
			cr_assert(strlen(back) == fits && !memcmp(back, alphabet, fits));
		}
	}
}

Test(iov, finds_pieces_and_lengths)
{
	char store[8];
	struct iovec iov[] = {{store, 3}, {NULL, 0}, {store + 4, 4}, {store, SIZE_MAX - 6}};

	cr_assert_eq(iov_piece(iov, 3, 3).iov_base, store + 4);
	cr_assert_eq(iov_piece(iov, 3, 5).iov_len, 2);
	cr_assert_eq(iov_piece(iov, 3, 7).iov_len, 0);
	cr_assert_eq(iov_slice(iov, 3, 3, 1).iov_len, 1);
	cr_assert_eq(iov_slice(iov, 3, 5, 3).iov_len, 2);
	cr_assert_eq(iov_length(iov, 3), 7);
	cr_assert_eq(iov_length(iov, 4), SIZE_MAX, "an overflow does not wrap");
}
