/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * Tells anonymous memory from mappings of a file. The page tables cannot: a private mapping's
 * written pages look anonymous there, and yet go, with no event, when the file is truncated.
 */
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>

#include "memory/watch.h"

/* The argument of Linux 6.11's PROCMAP_QUERY, which older headers lack. */
struct mapping_query {
	uint64_t size;
	uint64_t flags;
	uint64_t address;
	uint64_t start;
	uint64_t end;
	uint64_t unused_attributes[3];
	uint64_t inode;
	uint64_t unused_names[4];
};

#define MAPPING_QUERY _IOWR('f', 17, struct mapping_query)

/* Returns 1 if all is anonymous, 0 if not, and -1 if the kernel cannot be asked this way. */
static int ask_kernel(int maps, uintptr_t from, uintptr_t end)
{
	while (from < end) {
		struct mapping_query query = {.size = sizeof(query), .address = from};

		if (ioctl(maps, MAPPING_QUERY, &query))
			return errno == ENOENT ? 0 : -1;
		if (query.inode)
			return 0;
		from = query.end;
	}
	return 1;
}

/* Each line reads "START-END RIGHTS OFFSET DEVICE INODE NAME". Shared memory has an inode too. */
static bool read_list(FILE *maps, uintptr_t from, uintptr_t end)
{
	char *line = NULL;
	size_t size = 0;

	while (from < end && getline(&line, &size, maps) > 0) {
		char *field;
		uintptr_t first = strtoul(line, &field, 16);
		uintptr_t last = strtoul(field + 1, &field, 16);

		if (last <= from)
			continue;
		for (int i = 0; field && i < 3; i++)
			field = strchr(field + 1, ' ');
		if (first > from || !field || strtoul(field, NULL, 10))
			break;
		from = last;
	}
	free(line);
	return from >= end;
}

bool watch_sees_all(const void *address, size_t length)
{
	uintptr_t start = (uintptr_t)address;
	FILE *maps = fopen("/proc/self/maps", "re");

	if (!maps)
		return false;

	int answer = ask_kernel(fileno(maps), start, start + length);
	bool anonymous = answer < 0 ? read_list(maps, start, start + length) : answer;

	fclose(maps);
	return anonymous;
}
