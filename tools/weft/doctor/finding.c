/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Writes findings as text or as JSON, and counts them. */
#include "weft/doctor/finding.h"

#include <stdarg.h>

#include "weft/json.h"
#include "weft/output.h"

static const struct {
	const char *name;
	enum colour colour;
} levels[] = {
	[FINDING_OK] = {"ok", COLOUR_GREEN},
	[FINDING_NOTE] = {"note", COLOUR_BOLD},
	[FINDING_WARNING] = {"warning", COLOUR_YELLOW},
	[FINDING_PROBLEM] = {"problem", COLOUR_RED},
};

static struct json json; /* without a file, for text */
static size_t counts[ARRAY_SIZE(levels)];

void findings_open(bool as_json)
{
	if (!as_json)
		return;
	json.file = stdout;
	json_open_object(&json, NULL);
	json_open_array(&json, "findings");
}

static void write_text(enum finding_level level, const char *topic, const char *remedy,
		       const char *text)
{
	printf("%s%-8s%s %-12s ", colour(stdout, levels[level].colour), levels[level].name,
	       colour(stdout, COLOUR_RESET), topic);
	text_print(stdout, text, 0);
	if (remedy) {
		printf("\n%22sremedy: ", "");
		text_print(stdout, remedy, 0);
	}
	printf("\n");
	fflush(stdout);
}

void finding(enum finding_level level, const char *topic, const char *remedy, const char *format,
	     ...)
{
	char text[2048];
	va_list arguments;

	va_start(arguments, format);
	vsnprintf(text, sizeof(text), format, arguments);
	va_end(arguments);
	counts[level]++;
	if (!json.file) {
		write_text(level, topic, remedy, text);
		return;
	}
	json_open_object(&json, NULL);
	json_text(&json, "level", levels[level].name);
	json_text(&json, "topic", topic);
	json_text(&json, "text", text);
	json_text(&json, "remedy", remedy);
	json_close_object(&json);
}

int findings_close(void)
{
	size_t problems = counts[FINDING_PROBLEM];
	size_t warnings = counts[FINDING_WARNING];

	if (json.file) {
		json_close_array(&json);
		json_unsigned(&json, "problems", problems);
		json_unsigned(&json, "warnings", warnings);
		json_close_object(&json);
	} else {
		printf("\n%zu problem%s, %zu warning%s\n", problems, problems == 1 ? "" : "s",
		       warnings, warnings == 1 ? "" : "s");
	}
	return problems ? STATUS_FAILURE : STATUS_SUCCESS;
}
