/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Shows a sample: all of it, or with "only" one process. */
#pragma once

#include "weft/top/sample.h"

/* Every endpoint and every peer. */
void top_print_json(const struct sample *sample, pid_t only);
/* A row for each process, and at most "limit" rows in all unless that is 0. False if none. */
bool top_print_tables(const struct sample *sample, pid_t only, bool with_peers, size_t limit);
