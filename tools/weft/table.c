/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Collects a table's cells, and prints them. */
#include "weft/table.h"

#include <stdarg.h>
#include <stdlib.h>
#include <string.h>

#include "weft/output.h"

#define WIDTH_MAX 48 /* a longer cell pushes the rest of its row along */

void table_open(struct table *table, const char *title, const char *sides, const char *headings)
{
	*table = (struct table){.title = title, .sides = sides};
	for (size_t length; *sides; sides++, headings += length + 1) {
		length = strcspn(headings, "|");
		table_add(table, "%.*s", (int)length, headings);
	}
}

void table_add(struct table *table, const char *format, ...)
{
	va_list arguments;

	table->cells = grow_array(table->cells, table->count, sizeof(*table->cells));
	va_start(arguments, format);
	if (vasprintf(&table->cells[table->count++], format, arguments) < 0)
		exit(fail("out of memory"));
	va_end(arguments);
}

size_t table_rows(const struct table *table)
{
	return table->count / strlen(table->sides) - 1;
}

bool table_admit_row(struct table *table, size_t limit)
{
	table->omitted += limit && table_rows(table) >= limit;
	return !table->omitted;
}

void table_print(const struct table *table, FILE *file)
{
	size_t columns = strlen(table->sides);
	size_t *widths = allocate(columns, sizeof(*widths));

	for (size_t i = 0; i < table->count; i++)
		widths[i % columns] =
			max_size(widths[i % columns], strnlen(table->cells[i], WIDTH_MAX));
	if (table->title)
		print(file, "\n%s%s%s\n", colour(file, COLOUR_BOLD), table->title,
		      colour(file, COLOUR_RESET));
	for (size_t i = 0; i < table->count; i++) {
		size_t column = i % columns;
		bool last = column == columns - 1;
		bool right = table->sides[column] == 'r';
		size_t padding = widths[column] - strnlen(table->cells[i], WIDTH_MAX);

		print(file, "%s%*s", i ? "" : colour(file, COLOUR_DIM),
		      (column || table->title ? 2 : 0) + (right ? (int)padding : 0), "");
		text_print(file, table->cells[i], right || last ? 0 : (int)widths[column]);
		if (last)
			print(file, "%s\n", i < columns ? colour(file, COLOUR_RESET) : "");
	}
	if (table->omitted)
		print(file, "  and %zu more, which --json lists\n", table->omitted);
	free(widths);
}

void table_close(struct table *table)
{
	while (table->count)
		free(table->cells[--table->count]);
	free(table->cells);
}
