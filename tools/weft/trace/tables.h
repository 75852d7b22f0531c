/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* A summary as tables of text, which the terminal and the report both show. */
#pragma once

#include "weft/table.h"
#include "weft/trace/summary.h"

typedef void table_visitor(const struct table *table, void *argument);

/* Visits each table that has rows. What never finished comes first. */
void summary_tables(const struct summary *summary, table_visitor *visit, void *argument);
/* One line on the size of the trace. The caller frees it. */
char *summary_headline(const struct summary *summary);
