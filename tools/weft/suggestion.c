/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Compares words by their edit distance. */
#include "weft/suggestion.h"

#include <ctype.h>
#include <string.h>

#include "base/compiler.h"

#define WORD_MAX 64

static bool same_letter(char a, char b)
{
	return tolower((unsigned char)a) == tolower((unsigned char)b);
}

/* Insertions, deletions, changes and swaps of neighbours that turn a into b, ignoring case. */
static size_t edit_distance(const char *a, size_t a_length, const char *b, size_t b_length)
{
	size_t cost[WORD_MAX + 1][WORD_MAX + 1];

	for (size_t i = 0; i <= a_length; i++) {
		for (size_t j = 0; j <= b_length; j++) {
			if (!i || !j) {
				cost[i][j] = i + j;
				continue;
			}
			cost[i][j] =
				min_size(min_size(cost[i - 1][j], cost[i][j - 1]) + 1,
					 cost[i - 1][j - 1] + !same_letter(a[i - 1], b[j - 1]));
			if (i > 1 && j > 1 && same_letter(a[i - 1], b[j - 2]) &&
			    same_letter(a[i - 2], b[j - 1]))
				cost[i][j] = min_size(cost[i][j], cost[i - 2][j - 2] + 1);
		}
	}
	return cost[a_length][b_length];
}

void suggestion_consider(struct suggestion *suggestion, const char *known)
{
	size_t typed_length = strnlen(suggestion->typed, WORD_MAX);
	size_t known_length = strnlen(known, WORD_MAX);
	size_t shorter = min_size(typed_length, known_length);
	size_t distance = edit_distance(suggestion->typed, typed_length, known, known_length);
	bool close = distance <= (shorter + 1) / 3 ||
		     (shorter >= 3 && !strncasecmp(suggestion->typed, known, shorter));

	if (close && (!suggestion->best || distance < suggestion->distance)) {
		suggestion->best = known;
		suggestion->distance = distance;
	}
}
