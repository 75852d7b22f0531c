/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * Asks /proc/self/maps. The page tables could not tell a mapping's kind: the written pages of a
 * private mapping of a file look anonymous there, and yet go when the file is truncated.
 */
#include "memory/mapping.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>

#include "base/descriptor.h"

#define MAPS "/proc/self/maps"

/* The argument of Linux 6.11's PROCMAP_QUERY, which older headers lack. */
struct query {
	uint64_t size;
	uint64_t flags;
	uint64_t address;
	uint64_t start;
	uint64_t end;
	uint64_t rights;
	uint64_t page_size;
	uint64_t offset;
	uint64_t inode;
	uint32_t device[2];
	uint32_t name_size;
	uint32_t build_id_size;
	uint64_t name;
	uint64_t build_id;
};

#define QUERY _IOWR('f', 17, struct query)
#define QUERY_READABLE 1
#define QUERY_WRITABLE 2
#define QUERY_SHARED 8

static _Atomic enum {
	UNTRIED,
	ANSWERED,
	REFUSED
} queries;

/* Anonymous memory that is shared or in huge pages has a file, which nobody can open. */
static enum mapping_kind kind_of(uint64_t inode, bool shared, const char *name)
{
	if (!strcmp(name, "/anon_hugepage (deleted)"))
		return shared ? MAPPING_SHARED : MAPPING_PRIVATE;
	if (shared)
		return strcmp(name, "/dev/zero (deleted)") ? MAPPING_FILE : MAPPING_SHARED;
	return inode ? MAPPING_FILE : MAPPING_PRIVATE;
}

/* Returns 0 or an errno. */
static int ask_kernel(int maps, uintptr_t address, struct mapping *mapping)
{
	char name[PATH_MAX] = "";
	struct query query = {.size = sizeof(query),
			      .address = address,
			      .name_size = sizeof(name),
			      .name = (uintptr_t)name};

	if (ioctl(maps, QUERY, &query))
		return errno;
	*mapping = (struct mapping){{query.start, query.end},
				    kind_of(query.inode, query.rights & QUERY_SHARED, name),
				    query.rights & QUERY_READABLE,
				    query.rights & QUERY_WRITABLE};
	return 0;
}

/* Each line reads "START-END rwxp OFFSET DEVICE INODE NAME". */
static bool read_list(FILE *maps, uintptr_t address, struct mapping *mapping)
{
	struct range range = {0};
	char *line = NULL;
	char *rights = NULL;
	size_t size = 0;

	while (range.end <= address && getline(&line, &size, maps) > 0) {
		range.start = strtoul(line, &rights, 16);
		range.end = strtoul(rights + 1, &rights, 16);
	}

	char *field = range.start <= address && address < range.end ? rights++ : NULL;

	for (int i = 0; field && i < 3; i++)
		field = strchr(field + 1, ' ');
	if (field) {
		uint64_t inode = strtoull(field, &field, 10);

		field[strcspn(field, "\n")] = '\0';
		*mapping = (struct mapping){
			range, kind_of(inode, rights[3] == 's', field + strspn(field, " ")),
			rights[0] == 'r', rights[1] == 'w'};
	}

	bool found = field;

	free(line);
	return found;
}

bool mapping_find(uintptr_t address, struct mapping *mapping)
{
	FILE *maps = fopen(MAPS, "re");

	if (!maps)
		return false;

	int error = ask_kernel(fileno(maps), address, mapping);
	bool answered = !error || error == ENOENT;
	bool found = answered ? !error : read_list(maps, address, mapping);

	store_relaxed(&queries, answered ? ANSWERED : REFUSED);
	fclose(maps);
	return found;
}

int mapping_open(void)
{
	return mapping_find_is_quick() ? descriptor_mark_private(open(MAPS, O_RDONLY | O_CLOEXEC))
				       : -1;
}

bool mapping_find_in(int maps, uintptr_t address, struct mapping *mapping)
{
	return maps < 0 ? mapping_find(address, mapping) : !ask_kernel(maps, address, mapping);
}

bool mapping_find_is_quick(void)
{
	struct mapping unused;

	if (load_relaxed(&queries) == UNTRIED)
		mapping_find(0, &unused);
	return load_relaxed(&queries) == ANSWERED;
}
