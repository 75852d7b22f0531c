/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* What the command says to people: errors, colour, and foreign text made safe for a terminal. */
#pragma once

#include <stdio.h>

#include "weft/command.h"

/* fprintf() for a file whose errors are checked once, at the end. main() checks stdout. */
#define print(...) ((void)fprintf(__VA_ARGS__))

/*
 * Each writes "weft SUBCOMMAND: message" and a newline to standard error, safe for a terminal.
 * fail() returns STATUS_FAILURE; fail_usage() points to --help and returns STATUS_USAGE.
 */
PRINTF_LIKE(1, 2) void notice(const char *format, ...);
PRINTF_LIKE(1, 2) int fail(const char *format, ...);
PRINTF_LIKE(1, 2) int fail_usage(const char *format, ...);
/* A notice, in a function that returns false once it has said why. */
#define refuse(...) (notice(__VA_ARGS__), false)

/* The command's name so far, such as "weft trace summary". */
const char *output_command(void);
void output_enter(const char *subcommand);

/* These end the command with a message when memory has run out. The first zeroes it. */
__attribute__((returns_nonnull)) void *allocate(size_t count, size_t size);
__attribute__((returns_nonnull)) void *reallocate(void *array, size_t count, size_t size);
/* Room for one more, in an array of "count" that has only ever grown this way. */
__attribute__((returns_nonnull)) void *grow_array(void *array, size_t count, size_t size);
__attribute__((returns_nonnull)) PRINTF_LIKE(1, 2) char *format_text(const char *format, ...);

enum colour {
	COLOUR_RESET,
	COLOUR_BOLD,
	COLOUR_DIM,
	COLOUR_RED,
	COLOUR_GREEN,
	COLOUR_YELLOW,
};

/* An escape sequence; "" unless the file is a terminal, TERM is not dumb and NO_COLOR is unset. */
const char *colour(FILE *file, enum colour which);

/* Decodes one character of valid UTF-8 and returns its length, or 0. The text ends with a NUL. */
size_t text_decode(const char *text, uint32_t *character);
/* Writes text with control characters and invalid UTF-8 as \xNN, then spaces up to the width. */
void text_print(FILE *file, const char *text, int width);
