/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Starts the program that a subcommand wraps. */
#include "cli/launch.h"

#include <errno.h>
#include <string.h>
#include <unistd.h>

#include "cli/output.h"

int launch_replace(char **words)
{
	execvp(words[0], words);

	int error = errno;

	notice("cannot run '%s': %s", words[0], strerror(error));
	return error == ENOENT ? STATUS_NOT_FOUND : STATUS_CANNOT_EXECUTE;
}
