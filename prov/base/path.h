/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Small jobs on files that are known by their path. */
#pragma once

#include <stddef.h>

/* The first line of a small file, without its newline. Empty if the file cannot be read. */
void path_read_line(const char *path, char *line, size_t size);
/* Makes the directories before the last slash. A failure shows when the path is used. */
void path_make_parents(char *path);
