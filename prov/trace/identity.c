/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Finds a process's rank and MPI library, without calling MPI. */
#include "trace/identity.h"

#include <fnmatch.h>
#include <stdio.h>
#include <stdlib.h>

#include "base/parse.h"

int32_t identity_rank(const char *(*find)(const char *name, void *argument), void *argument)
{
	static const char *const variables[] = {"OMPI_COMM_WORLD_RANK", "PMIX_RANK", "PMI_RANK",
						"SLURM_PROCID"};

	for (size_t i = 0; i < ARRAY_SIZE(variables); i++) {
		const char *text = find(variables[i], argument);
		uint64_t rank;

		if (text && parse_size(text, &rank) && rank <= INT32_MAX)
			return (int32_t)rank;
	}
	return -1;
}

static enum mpi_library library_of(const char *mapping)
{
	if (!fnmatch("*/libmpi.so.40*", mapping, 0))
		return MPI_LIBRARY_OPEN_MPI;
	/* libmpi.so.12.0 is Intel MPI, which shares MPICH's ABI and not its tags. */
	if (!fnmatch("*/libmpi.so.12.[1-9]*", mapping, 0) || !fnmatch("*/libmpich.so*", mapping, 0))
		return MPI_LIBRARY_MPICH;
	return MPI_LIBRARY_UNKNOWN;
}

enum mpi_library identity_library(pid_t pid)
{
	enum mpi_library library = MPI_LIBRARY_UNKNOWN;
	char path[32] = "/proc/self/maps";
	char *line = NULL;
	size_t size = 0;

	if (pid)
		(void)snprintf(path, sizeof(path), "/proc/%d/maps", pid);

	FILE *mappings = fopen(path, "re");

	if (!mappings)
		return library;
	while (!library && getline(&line, &size, mappings) > 0)
		library = library_of(line);
	free(line);
	fclose(mappings);
	return library;
}
