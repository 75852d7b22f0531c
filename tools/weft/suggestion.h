/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Finds the known word that a misspelt one was meant to be. */
#pragma once

#include <stddef.h>

/* Start with only "typed" set. */
struct suggestion {
	const char *typed;
	const char *best; /* NULL while none is close */
	size_t distance;
};

void suggestion_consider(struct suggestion *suggestion, const char *known);
