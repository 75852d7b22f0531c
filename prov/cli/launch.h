/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Starts the program that a subcommand wraps. */
#pragma once

enum {
	STATUS_CANNOT_EXECUTE = 126,
	STATUS_NOT_FOUND = 127,
	STATUS_SIGNAL = 128, /* plus the signal's number */
};

/* Becomes the program. Returns only after a message, with the status that a shell would give. */
int launch_replace(char **words);
