/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Chooses a quantity's unit. */
#include "weft/units.h"

#include <stdio.h>

/* The units end with NULL. */
static struct quantity scale(double value, double step, const char *const *units)
{
	struct quantity quantity;

	for (; value >= step - 0.5 && units[1]; units++)
		value /= step;
	(void)snprintf(quantity.text, sizeof(quantity.text), value < 999.5 ? "%.3g%s" : "%.0f%s",
		       value, *units);
	return quantity;
}

struct quantity size_text(double bytes)
{
	return scale(bytes, 1024,
		     (const char *[]){" B", " KiB", " MiB", " GiB", " TiB", " PiB", NULL});
}

struct quantity duration_text(double nanoseconds)
{
	return scale(nanoseconds, 1000, (const char *[]){" ns", " us", " ms", " s", NULL});
}

struct quantity count_text(double count)
{
	return scale(count, 1000, (const char *[]){"", "k", "M", "G", "T", NULL});
}
