/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Parses a command line by its command's table of options. */
#pragma once

#include "weft/command.h"

struct common_options {
	bool help;
	bool version;
};

/* The command's options, then those that every command has, then NULL. */
const struct command_option *option_at(const struct command *command, size_t index);
/* The option that a word such as "--name", "--name=value" or "-n" names, or NULL. */
const struct command_option *option_find(const struct command *command, const char *word);
/*
 * Stores the options' values and leaves only the operands in words, which ends with NULL.
 * Returns their number, or -1 after reporting a mistake.
 */
int options_parse(const struct command *command, char **words, struct common_options *common);
