/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* What the command says to people: errors, colour, and foreign text made safe for a terminal. */
#include "weft/output.h"

#include <stdarg.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static char command_name[64] = "weft";

const char *output_command(void)
{
	return command_name;
}

void output_enter(const char *subcommand)
{
	size_t length = strlen(command_name);

	(void)snprintf(command_name + length, sizeof(command_name) - length, " %s", subcommand);
}

PRINTF_LIKE(1, 0) static void say(const char *format, va_list arguments)
{
	char text[2048];

	(void)vsnprintf(text, sizeof(text), format, arguments);
	(void)fflush(stdout);
	print(stderr, "%s: ", command_name);
	text_print(stderr, text, 0);
	print(stderr, "\n");
}

void notice(const char *format, ...)
{
	va_list arguments;

	va_start(arguments, format);
	say(format, arguments);
	va_end(arguments);
}

int fail(const char *format, ...)
{
	va_list arguments;

	va_start(arguments, format);
	say(format, arguments);
	va_end(arguments);
	return STATUS_FAILURE;
}

int fail_usage(const char *format, ...)
{
	va_list arguments;

	va_start(arguments, format);
	say(format, arguments);
	va_end(arguments);
	print(stderr, "Try '%s --help'.\n", command_name);
	return STATUS_USAGE;
}

static void *require_memory(void *memory)
{
	if (!memory)
		exit(fail("out of memory"));
	return memory;
}

void *allocate(size_t count, size_t size)
{
	return require_memory(calloc(max_size(count, 1), size));
}

void *reallocate(void *array, size_t count, size_t size)
{
	return require_memory(reallocarray(array, max_size(count, 1), size));
}

void *grow_array(void *array, size_t count, size_t size)
{
	return count & (count - 1) ? array : reallocate(array, 2 * count, size);
}

char *format_text(const char *format, ...)
{
	va_list arguments;
	char *text;

	va_start(arguments, format);
	if (vasprintf(&text, format, arguments) < 0)
		text = NULL;
	va_end(arguments);
	return require_memory(text);
}

const char *colour(FILE *file, enum colour which)
{
	static const char *const sequences[] = {
		[COLOUR_RESET] = "\033[0m",  [COLOUR_BOLD] = "\033[1m",
		[COLOUR_DIM] = "\033[2m",    [COLOUR_RED] = "\033[31m",
		[COLOUR_GREEN] = "\033[32m", [COLOUR_YELLOW] = "\033[33m",
	};
	const char *refusal = getenv("NO_COLOR");
	const char *terminal = getenv("TERM");

	if ((refusal && *refusal) || !terminal || !strcmp(terminal, "dumb") ||
	    !isatty(fileno(file)))
		return "";
	return sequences[which];
}

size_t text_decode(const char *text, uint32_t *character)
{
	static const uint32_t least[] = {0, 0, 0x80, 0x800, 0x10000};
	const unsigned char *bytes = (const unsigned char *)text;

	if (bytes[0] < 0x80) {
		*character = bytes[0];
		return 1;
	}
	if (bytes[0] < 0xc0 || bytes[0] > 0xf7)
		return 0;

	size_t length = 2 + (bytes[0] >= 0xe0) + (bytes[0] >= 0xf0);
	uint32_t value = bytes[0] & (0x7fU >> length);

	for (size_t i = 1; i < length; i++) {
		if ((bytes[i] & 0xc0) != 0x80)
			return 0;
		value = value << 6 | (bytes[i] & 0x3f);
	}
	if (value < least[length] || value > 0x10ffff || (value >= 0xd800 && value <= 0xdfff))
		return 0;
	*character = value;
	return length;
}

/* The C0 and C1 controls, and those that reverse the direction of what follows. */
static bool is_control(uint32_t character)
{
	return character < ' ' || (character >= 0x7f && character <= 0x9f) ||
	       (character >= 0x202a && character <= 0x202e) ||
	       (character >= 0x2066 && character <= 0x2069);
}

void text_print(FILE *file, const char *text, int width)
{
	while (*text) {
		uint32_t character;
		size_t length = text_decode(text, &character);

		if (length && !is_control(character)) {
			print(file, "%.*s", (int)length, text);
			text += length;
			width--;
		} else {
			width -= fprintf(file, "\\x%02x", (unsigned char)*text++);
		}
	}
	if (width > 0)
		print(file, "%*s", width, "");
}
