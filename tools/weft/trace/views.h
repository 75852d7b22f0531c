/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* What can be made of an open trace. Each replays it, and returns false after a message. */
#pragma once

#include <stdio.h>

#include "weft/trace/model.h"

/* Chrome's trace event format. */
bool trace_export(struct trace *trace, FILE *file);
/* One HTML page. */
bool trace_report(struct trace *trace, FILE *file);
/*
 * Whether the trace has the protocol's properties; the verdict goes to the file. Unless
 * "must_finish" is set, operations and messages may be under way at the end.
 */
bool trace_check(struct trace *trace, bool must_finish, FILE *file);
