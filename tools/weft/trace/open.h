/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Opens a job's trace: reads every file once, and finds out who talked to whom. */
#pragma once

#include "weft/trace/model.h"

/* The paths, of directories or files, end with NULL. False after a message. Call trace_free(). */
bool trace_open(struct trace *trace, char *const *paths);
