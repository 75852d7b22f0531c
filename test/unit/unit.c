/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Captures standard error, and runs checks in a child. */
#include "unit.h"

#include <stdio.h>
#include <sys/mman.h>
#include <sys/wait.h>

static int saved;

void capture_begin(void)
{
	int file = memfd_create("captured", 0);

	saved = dup(STDERR_FILENO);
	cr_assert(file >= 0 && saved >= 0 && dup2(file, STDERR_FILENO) >= 0);
	close(file);
}

const char *capture_end(void)
{
	static char text[4096];

	fflush(stderr);

	ssize_t length = pread(STDERR_FILENO, text, sizeof(text) - 1, 0);

	dup2(saved, STDERR_FILENO);
	close(saved);
	text[length > 0 ? length : 0] = 0;
	return text;
}

bool holds_in_child(bool (*check)(void))
{
	int status = -1;
	pid_t child = fork();

	if (!child)
		_exit(!check());
	return child > 0 && waitpid(child, &status, 0) == child && !status;
}
