/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* A barrier passes more unreceived messages than a receiver is willing to hold. */
#include <string.h>

#include "checked.h"

#define MESSAGES 5000
#define SIZE (64 << 10)
/* The messages overlap in one buffer, each this much further on. */
#define STEP 8

void backlog(void)
{
	size_t size = SIZE + (size_t)MESSAGES * STEP;
	MPI_Request *requests = allocate(MESSAGES * sizeof(MPI_Request));
	char *source = allocate(size);
	char *received = allocate(SIZE);
	bool sends = rank % 2 == 0;

	pattern_fill(source, size, rank / 2);
	for (size_t i = 0; sends && i < MESSAGES; i++)
		MPI_Isend(source + i * STEP, SIZE, MPI_BYTE, right, 0, WORLD, &requests[i]);
	MPI_Barrier(WORLD);
	for (size_t i = 0; !sends && i < MESSAGES; i++) {
		MPI_Recv(received, SIZE, MPI_BYTE, left, 0, WORLD, MPI_STATUS_IGNORE);
		check(!memcmp(received, source + i * STEP, SIZE));
	}
	MPI_Waitall(sends ? MESSAGES : 0, requests, MPI_STATUSES_IGNORE);
	free(received);
	free(source);
	free(requests);
}
