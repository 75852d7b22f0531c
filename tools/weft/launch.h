/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Starts the program that a subcommand wraps. */
#pragma once

#include <stdbool.h>
#include <sys/types.h>

enum {
	STATUS_CANNOT_EXECUTE = 126,
	STATUS_NOT_FOUND = 127,
	STATUS_SIGNAL = 128, /* plus the signal's number */
};

/* Becomes the program. Returns only after a message, with the status that a shell would give. */
int launch_replace(char **words);

/* A child that does not become its program until it is released. */
struct launch {
	pid_t child;
	int gate;
};

/* Returns false after a message. */
bool launch_hold(struct launch *launch, char **words);
/* Returns whether the program has started. If it has not, the child has said why, and ends. */
bool launch_release(struct launch *launch);
/* Whether the child has ended. It stays a zombie until launch_finish(). */
bool launch_ended(const struct launch *launch);
/* Waits, and returns the status that a shell would give. A child still held never runs. */
int launch_finish(struct launch *launch);
