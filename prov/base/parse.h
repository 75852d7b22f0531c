/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * Reads values as people type them: any case, with spaces around them and before a unit.
 * Each parse_*() returns whether the text was valid, and writes its output only then.
 */
#pragma once

#include "base/compiler.h"

/* yes, no, true, false, on, off, y, n, 1, 0 */
bool parse_bool(const char *text, bool *value);
/* 4096, 0x1000, 64K, 64 KiB, 1.5mb, 2G: units are powers of 1,024 */
bool parse_size(const char *text, uint64_t *value);
/* 30, 30s, 1.5 s, 500ms, 20us, 2m, 1h: seconds unless a unit says otherwise */
bool parse_duration(const char *text, uint64_t *nanoseconds);
/* One of the words in choices, which '|' separates; the value is its position. */
bool parse_choice(const char *text, const char *choices, uint64_t *value);
/* Several of them, with commas or spaces between; the value has a bit for each position. */
bool parse_choices(const char *text, const char *choices, uint64_t *value);

/* As libfabric reads FI_PROVIDER: names with commas between, or after '^' those to leave out. */
bool filter_admits(const char *filter, const char *provider);
