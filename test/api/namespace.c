/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Enters a network namespace, as root or by way of a user namespace. */
#include "namespace.h"

#include <errno.h>
#include <sched.h>
#include <spawn.h>
#include <stdarg.h>
#include <stdio.h>
#include <sys/wait.h>
#include <unistd.h>

void shell(const char *format, ...)
{
	char command[512] = "PATH=$PATH:/usr/sbin:/sbin; ";
	size_t length = strlen(command);
	va_list arguments;
	pid_t child;
	int status;

	va_start(arguments, format);
	vsnprintf(command + length, sizeof(command) - length, format, arguments);
	va_end(arguments);
	check_ok(posix_spawnp(&child, "sh", NULL, NULL, (char *[]){"sh", "-ec", command, NULL},
			      environ));
	check_equal(waitpid(child, &status, 0), child);
	if (status)
		fail("this has failed: %s", command + length);
}

static bool become_root(uid_t user)
{
	FILE *map = fopen("/proc/self/uid_map", "we");

	return map && (fprintf(map, "0 %u 1", user), !fclose(map));
}

void namespace_enter(void)
{
	uid_t user = geteuid();

	if (unshare(CLONE_NEWNET) && (unshare(CLONE_NEWUSER | CLONE_NEWNET) || !become_root(user)))
		cr_skip_test("a new network namespace is not permitted: %s", strerror(errno));
	shell("ip link set lo up");
}
