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
static FILE *copy;
static size_t counts[ARRAY_SIZE(levels)];

void findings_open(bool as_json, FILE *text_copy)
{
	copy = text_copy;
	if (!as_json)
		return;
	json.file = stdout;
	json_open_object(&json, NULL);
	json_open_array(&json, "findings");
}

static void write_text(FILE *file, enum finding_level level, const char *topic, const char *remedy,
		       const char *text)
{
	print(file, "%s%-8s%s %-12s ", colour(file, levels[level].colour), levels[level].name,
	      colour(file, COLOUR_RESET), topic);
	text_print(file, text, 0);
	if (remedy) {
		print(file, "\n%22sremedy: ", "");
		text_print(file, remedy, 0);
	}
	print(file, "\n");
	fflush(file);
}

static void write_sum(FILE *file, size_t problems, size_t warnings)
{
	print(file, "\n%zu problem%s, %zu warning%s\n", problems, problems == 1 ? "" : "s",
	      warnings, warnings == 1 ? "" : "s");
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
	if (copy)
		write_text(copy, level, topic, remedy, text);
	if (!json.file) {
		write_text(stdout, level, topic, remedy, text);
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
		write_sum(stdout, problems, warnings);
	}
	if (copy)
		write_sum(copy, problems, warnings);
	return problems ? STATUS_FAILURE : STATUS_SUCCESS;
}
