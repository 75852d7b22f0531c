/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Writes a command's --help. */
#pragma once

#include <stdio.h>

#include "weft/command.h"

void help_print(const struct command *command, FILE *file);
