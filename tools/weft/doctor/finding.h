/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* What weft doctor or weft qualify has found, written as it goes. */
#pragma once

#include <stdio.h>

#include "base/compiler.h"

enum finding_level {
	FINDING_OK,
	FINDING_NOTE,	 /* a limit that may not matter */
	FINDING_WARNING, /* weft works, but slower or only with help */
	FINDING_PROBLEM, /* something does not work */
};

/* The findings go to standard output and, as text, to the copy unless that is NULL. */
void findings_open(bool as_json, FILE *text_copy);
/* The remedy is NULL only at FINDING_OK. */
PRINTF_LIKE(4, 5)
void finding(enum finding_level level, const char *topic, const char *remedy, const char *format,
	     ...);
/* Sums up, and returns the exit status. */
int findings_close(void);

#define finding_ok(topic, ...) finding(FINDING_OK, topic, NULL, __VA_ARGS__)
