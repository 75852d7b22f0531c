/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * Writes JSON, one document to a line. Start with {.file = file}. A key is the member's name
 * inside an object, and NULL in an array and at the top.
 */
#pragma once

#include <stdio.h>

#include "base/compiler.h"

struct json {
	FILE *file;
	unsigned int depth;
	bool after_value; /* the next one needs a comma */
};

void json_open_object(struct json *json, const char *key);
void json_close_object(struct json *json);
void json_open_array(struct json *json, const char *key);
void json_close_array(struct json *json);
/* NULL becomes null, and invalid UTF-8 U+FFFD. The result is also safe inside an HTML script. */
void json_text(struct json *json, const char *key, const char *text);
void json_unsigned(struct json *json, const char *key, uint64_t value);
/* As text, such as "0x7f": readers that use doubles would round a number. */
void json_hexadecimal(struct json *json, const char *key, uint64_t value);
void json_signed(struct json *json, const char *key, int64_t value);
/* With that many decimals; null if it is not finite. */
void json_real(struct json *json, const char *key, double value, int decimals);
void json_bool(struct json *json, const char *key, bool value);
void json_null(struct json *json, const char *key);
