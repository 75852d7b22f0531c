/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Makes foreign text safe in a page. */
#pragma once

#include <stdio.h>

/* Writes text for an element or an attribute, with control characters as the terminal gets them. */
void html_text(FILE *file, const char *text);
