/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* What a process is in an MPI job: its rank, and the library whose layout its tags have. */
#pragma once

#include <sys/types.h>

#include "base/compiler.h"

/* Trace files hold these numbers. */
enum mpi_library {
	MPI_LIBRARY_UNKNOWN,
	MPI_LIBRARY_OPEN_MPI,
	MPI_LIBRARY_MPICH,
};

/* From the variables that launchers set, which "find" looks up like getenv(); -1 without one. */
int32_t identity_rank(const char *(*find)(const char *name, void *argument), void *argument);
/* From the files that the process has mapped. 0 is this process. */
enum mpi_library identity_library(pid_t pid);
