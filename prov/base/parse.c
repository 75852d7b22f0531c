/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Parses numbers, units and words, whatever the application's locale. */
#include "base/parse.h"

#include <ctype.h>
#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include "base/clock.h"

#define SPACES " \t\r\n"
#define SEPARATORS SPACES ",;|"

struct unit {
	const char *spellings;
	uint64_t factor;
};

static int find_word(const char *word, size_t length, const char *choices)
{
	for (int position = 0;; position++) {
		size_t span = strcspn(choices, "|");

		if (span == length && !strncasecmp(word, choices, length))
			return position;
		if (!choices[span])
			return -1;
		choices += span + 1;
	}
}

bool parse_choice(const char *text, const char *choices, uint64_t *value)
{
	text += strspn(text, SPACES);

	size_t length = strcspn(text, SPACES);
	int position = find_word(text, length, choices);

	if (position < 0 || text[length + strspn(text + length, SPACES)])
		return false;
	*value = (uint64_t)position;
	return true;
}

bool parse_choices(const char *text, const char *choices, uint64_t *value)
{
	uint64_t set = 0;

	while (*(text += strspn(text, SEPARATORS))) {
		size_t length = strcspn(text, SEPARATORS);
		int position = find_word(text, length, choices);

		if (position < 0)
			return false;
		set |= UINT64_C(1) << position;
		text += length;
	}
	if (set)
		*value = set;
	return set;
}

bool parse_bool(const char *text, bool *value)
{
	uint64_t position;

	if (!parse_choice(text, "no|yes|false|true|off|on|n|y|0|1", &position))
		return false;
	*value = position & 1;
	return true;
}

static bool parse_quantity(const char *text, const struct unit *units, uint64_t *value)
{
	char *end;
	double fraction = 0;
	uint64_t scaled;

	text += strspn(text, SPACES);
	if (!isdigit((unsigned char)*text) && !(*text == '.' && isdigit((unsigned char)text[1])))
		return false;
	errno = 0;

	uint64_t whole = strtoull(text, &end, strncasecmp(text, "0x", 2) ? 10 : 16);

	if (errno)
		return false;
	if (*end == '.') {
		double place = 1;

		while (isdigit((unsigned char)*++end)) {
			place *= 10;
			fraction += (*end - '0') / place;
		}
	}
	while (units->spellings && !parse_choice(end, units->spellings, &scaled))
		units++;
	/* A fraction of a byte is a mistake, such as "1.024" for 1,024. */
	if (!units->spellings || (units->factor == 1 && fraction > 0) ||
	    __builtin_mul_overflow(whole, units->factor, &scaled) ||
	    __builtin_add_overflow(scaled, (uint64_t)(fraction * (double)units->factor + 0.5),
				   &scaled))
		return false;
	*value = scaled;
	return true;
}

bool parse_size(const char *text, uint64_t *value)
{
	static const struct unit units[] = {
		{"|b|bytes", 1},      {"k|kb|ki|kib", KIB},	  {"m|mb|mi|mib", MIB},
		{"g|gb|gi|gib", GIB}, {"t|tb|ti|tib", KIB * GIB}, {NULL, 0},
	};

	return parse_quantity(text, units, value);
}

bool parse_duration(const char *text, uint64_t *nanoseconds)
{
	static const struct unit units[] = {
		{"|s|sec|secs|second|seconds", SECOND}, {"ms|msec", MILLISECOND},
		{"us|usec|\u00b5s", MICROSECOND},	{"m|min|mins|minute|minutes", 60 * SECOND},
		{"h|hr|hour|hours", 3600 * SECOND},	{NULL, 0},
	};

	return parse_quantity(text, units, nanoseconds);
}

bool filter_admits(const char *filter, const char *provider)
{
	bool negated = *filter == '^';

	for (const char *name = filter + negated; *name; name += *name != 0) {
		size_t length = strcspn(name, ",;");

		if (find_word(name, length, provider) >= 0)
			return !negated;
		name += length;
	}
	return negated;
}
