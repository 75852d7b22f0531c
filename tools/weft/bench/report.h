/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Prints each result as it comes: a row of a table, or a JSON object on a line. */
#pragma once

#include "weft/bench/trial.h"

struct result {
	const char *provider;
	const char *test;
	const char *regions; /* NULL for two-sided work */
	uint64_t size;
	bool counted_packets;
	const struct figures *figures; /* NULL if the provider does not offer the test */
};

void report_row(const struct result *result);
void report_json(const struct result *result);
