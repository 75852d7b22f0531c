/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* weft stat --list: the counters and events that this machine has. */
#pragma once

#include <stdbool.h>
#include <stdio.h>

void catalogue_write(FILE *file, bool as_json);
