/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Makes foreign text safe in a page. */
#include "weft/trace/html.h"

#include <stdlib.h>

#include "weft/output.h"

void html_text(FILE *file, const char *text)
{
	char *visible = NULL;
	size_t length = 0;
	FILE *memory = open_memstream(&visible, &length);

	if (memory)
		text_print(memory, text, 0);
	if (!memory || fclose(memory))
		exit(fail("out of memory"));
	for (const char *at = visible; *at; at++)
		if (*at == '<' || *at == '>' || *at == '&' || *at == '"' || *at == '\'')
			print(file, "&#%d;", *at);
		else
			(void)putc(*at, file);
	free(visible);
}
