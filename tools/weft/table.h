/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Rows of text in aligned columns. */
#pragma once

#include <stdio.h>

#include "base/compiler.h"

struct table {
	const char *title; /* or NULL */
	const char *sides; /* 'l' or 'r' for each column */
	char **cells;	   /* row by row; the first row is the headings */
	size_t count;
	size_t omitted; /* rows that there was no room for */
};

/* The headings have '|' between them. */
void table_open(struct table *table, const char *title, const char *sides, const char *headings);
PRINTF_LIKE(2, 3) void table_add(struct table *table, const char *format, ...);
/* Without the headings. */
size_t table_rows(const struct table *table);
/* Whether there is room for one more row; if not, it counts as omitted. A limit of 0 is none. */
bool table_admit_row(struct table *table, size_t limit);
/* Safe for a terminal. */
void table_print(const struct table *table, FILE *file);
void table_close(struct table *table);
