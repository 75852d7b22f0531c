/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Writes JSON. */
#include "weft/json.h"

#include <inttypes.h>
#include <math.h>

#include "weft/output.h"

static void put(struct json *json, char character)
{
	(void)putc_unlocked(character, json->file);
}

static void put_string(struct json *json, const char *text)
{
	put(json, '"');
	while (*text) {
		uint32_t character = 0xfffd;

		text += max_size(text_decode(text, &character), 1);
		if (character == '"' || character == '\\')
			print(json->file, "\\%c", (char)character);
		else if (character >= ' ' && character <= '~' && character != '<')
			put(json, (char)character);
		else if (character < 0x10000)
			print(json->file, "\\u%04x", character);
		else
			print(json->file, "\\u%04x\\u%04x", 0xd800 + ((character - 0x10000) >> 10),
			      0xdc00 + (character & 0x3ff));
	}
	put(json, '"');
}

static void begin_value(struct json *json, const char *key)
{
	if (json->after_value)
		put(json, ',');
	if (key) {
		put_string(json, key);
		put(json, ':');
	}
	json->after_value = true;
}

static void open_container(struct json *json, const char *key, char bracket)
{
	begin_value(json, key);
	put(json, bracket);
	json->depth++;
	json->after_value = false;
}

static void close_container(struct json *json, char bracket)
{
	put(json, bracket);
	json->after_value = --json->depth > 0;
	if (!json->depth)
		put(json, '\n');
}

void json_open_object(struct json *json, const char *key)
{
	open_container(json, key, '{');
}

void json_close_object(struct json *json)
{
	close_container(json, '}');
}

void json_open_array(struct json *json, const char *key)
{
	open_container(json, key, '[');
}

void json_close_array(struct json *json)
{
	close_container(json, ']');
}

void json_text(struct json *json, const char *key, const char *text)
{
	if (!text) {
		json_null(json, key);
		return;
	}
	begin_value(json, key);
	put_string(json, text);
}

void json_unsigned(struct json *json, const char *key, uint64_t value)
{
	begin_value(json, key);
	print(json->file, "%" PRIu64, value);
}

void json_hexadecimal(struct json *json, const char *key, uint64_t value)
{
	char text[32];

	(void)snprintf(text, sizeof(text), "0x%" PRIx64, value);
	json_text(json, key, text);
}

void json_signed(struct json *json, const char *key, int64_t value)
{
	begin_value(json, key);
	print(json->file, "%" PRId64, value);
}

void json_real(struct json *json, const char *key, double value, int decimals)
{
	if (!isfinite(value)) {
		json_null(json, key);
		return;
	}
	begin_value(json, key);
	print(json->file, "%.*f", decimals, value);
}

void json_bool(struct json *json, const char *key, bool value)
{
	begin_value(json, key);
	print(json->file, "%s", value ? "true" : "false");
}

void json_null(struct json *json, const char *key)
{
	begin_value(json, key);
	print(json->file, "null");
}
