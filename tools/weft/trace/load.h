/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Reads all of a trace file but its events. */
#pragma once

#include "weft/trace/model.h"

/* Adds the file's process to the trace, unless it is too short to have one. False after a message.
 */
bool load_file(struct trace *trace, const char *path);
/* False after a message. */
bool process_read(struct process *process, uint64_t offset, void *bytes, size_t length);
/* Reports the damage and returns false. */
bool process_corrupt(const struct process *process, uint64_t offset, const char *what);
