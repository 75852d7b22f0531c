/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Opens a performance event, and explains a refusal. */
#include "trace/pmu_event.h"

#include <errno.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/path.h"

int pmu_fail(struct pmu_failure *failure, int error, const char *format, ...)
{
	va_list arguments;

	va_start(arguments, format);
	(void)vsnprintf(failure->text, sizeof(failure->text), format, arguments);
	va_end(arguments);
	return error;
}

static int explain_refusal(const struct pmu_event *event, const struct pmu_target *target,
			   struct pmu_failure *failure)
{
	char text[32];

	path_read_line("/proc/sys/kernel/perf_event_paranoid", text, sizeof(text));

	long level = strtol(text, NULL, 10);
	long needed = 2;

	if (target->thread == -1)
		needed = 0;
	else if (event->encoding.kernel)
		needed = 1;
	if (level > needed)
		return pmu_fail(failure, -EACCES,
				"no permission to count '%s'%s: kernel.perf_event_paranoid is %ld; "
				"run 'sysctl kernel.perf_event_paranoid=%ld' as root, or get "
				"CAP_PERFMON",
				event->name, target->thread == -1 ? " on whole CPUs" : "", level,
				needed);
	return pmu_fail(
		failure, -EACCES,
		"no permission to count '%s', though kernel.perf_event_paranoid allows it: %s",
		event->name,
		target->thread > 0 ? "run as the user who owns the process, or get CAP_PERFMON"
				   : "let the container or security policy allow perf_event_open");
}

static int explain(int error, const struct pmu_event *event, const struct pmu_target *target,
		   int leader, struct pmu_failure *failure)
{
	const char *remedy = "";

	switch (error) {
	case EACCES:
	case EPERM:
		return explain_refusal(event, target, failure);
	case ENOENT:
	case ENODEV:
	case EOPNOTSUPP:
		return pmu_fail(
			failure, -ENODEV,
			"this CPU has no counter for '%s' (many virtual machines have none); "
			"use task-clock, or another event from 'weft stat --list'",
			event->name);
	case ENOSYS:
		remedy = "; use a kernel with CONFIG_PERF_EVENTS";
		break;
	case EMFILE:
		remedy = "; raise the descriptor limit (ulimit -n)";
		break;
	case EINVAL:
	case ENOSPC:
		if (leader >= 0)
			remedy = "; the group may need more counters than the CPU has: split it";
		else if (target->threads && !target->children)
			remedy =
				"; before Linux 5.13, threads can be followed only with --children";
		break;
	default:
		break;
	}
	return pmu_fail(failure, -error, "cannot count '%s': %s%s", event->name, strerror(error),
			remedy);
}

int pmu_event_open(const struct pmu_event *event, const struct pmu_target *target, int leader,
		   struct perf_event_attr *attributes, struct pmu_failure *failure)
{
	const struct pmu_encoding *encoding = &event->encoding;

	attributes->size = sizeof(*attributes);
	attributes->type = encoding->type;
	attributes->config = encoding->config[0];
	attributes->config1 = encoding->config[1];
	attributes->config2 = encoding->config[2];
	attributes->exclude_user = !encoding->user;
	attributes->exclude_kernel = !encoding->kernel;
	attributes->exclude_hv = !encoding->user || !encoding->kernel;
	attributes->disabled = leader < 0;
	attributes->enable_on_exec = leader < 0 && target->at_exec;
	attributes->inherit = target->threads || target->children;
	attributes->inherit_thread = target->threads && !target->children;

	int fd = (int)syscall(SYS_perf_event_open, attributes, target->thread, target->cpu, leader,
			      PERF_FLAG_FD_CLOEXEC);

	return fd >= 0 ? fd : explain(errno, event, target, leader, failure);
}

static int try_event(const struct pmu_event *event, struct pmu_failure *failure)
{
	struct perf_event_attr attributes = {0};
	int fd = pmu_event_open(event, &(struct pmu_target){.cpu = -1}, -1, &attributes, failure);

	if (fd < 0)
		return fd;
	close(fd);
	return 0;
}

int pmu_event_probe(struct pmu_event *event, struct pmu_failure *failure)
{
	int result = try_event(event, failure);

	if (result != -EACCES || event->encoding.levels_chosen)
		return result;
	event->encoding.kernel = false;
	result = try_event(event, failure);
	event->narrowed = !result;
	if (event->narrowed) /* pmu_event_parse() left room */
		memcpy(event->name + strlen(event->name), ":u", sizeof(":u"));
	return result;
}

int pmu_event_find(struct pmu_event *event, const char *text, size_t length,
		   struct pmu_failure *failure)
{
	int result = pmu_event_parse(event, text, length, failure);

	return result ? result : pmu_event_probe(event, failure);
}
