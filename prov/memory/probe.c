/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Asks the kernel about this process's mappings. */
#include "memory/probe.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

#ifndef MADV_POPULATE_READ
#define MADV_POPULATE_READ 22
#define MADV_POPULATE_WRITE 23
#endif

bool probe_range(uintptr_t start, size_t length, bool write)
{
	uintptr_t first = align_down(start, (size_t)getpagesize());
	uintptr_t end;
	struct mapping mapping;

	if (__builtin_add_overflow(start, length, &end))
		return false;
	if (!madvise((void *)first, end - first, write ? MADV_POPULATE_WRITE : MADV_POPULATE_READ))
		return true;
	if (errno != EINVAL)
		return false;
	/* Missing rights, a device's memory, or a kernel before 5.14. */
	for (; start < end; start = mapping.end)
		if (!probe_mapping(start, &mapping) || (write && !mapping.writable))
			return false;
	return true;
}

bool probe_mapping(uintptr_t address, struct mapping *mapping)
{
	FILE *maps = fopen("/proc/self/maps", "re");
	struct mapping run = {0};
	char *line = NULL;
	size_t size = 0;

	if (!maps)
		return false;
	/* Each line begins "start-end rwxp". */
	while (getline(&line, &size, maps) > 0) {
		char *rest;
		uintptr_t start = strtoull(line, &rest, 16);
		uintptr_t end = strtoull(rest + 1, &rest, 16);
		bool readable = rest[1] == 'r';
		bool writable = rest[2] == 'w';

		if (readable && start == run.end && writable == run.writable)
			run.end = end;
		else if (start > address)
			break;
		else if (readable)
			run = (struct mapping){start, end, writable};
	}
	free(line);
	fclose(maps);
	if (address < run.start || address >= run.end)
		return false;
	*mapping = run;
	return true;
}
