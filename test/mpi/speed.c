/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* The demonstration's table of latency and bandwidth between two ranks. */
#include <string.h>

#include "checked.h"

#define WINDOW 16
#define LARGEST (1 << 20)
#define SECONDS 0.05

/* Both ranks of a pair hold rank 0's pattern afterwards. */
static void round_trip(char *buffer, int size)
{
	if (!rank)
		MPI_Send(buffer, size, MPI_BYTE, 1, 0, WORLD);
	MPI_Recv(buffer, size, MPI_BYTE, !rank, 0, WORLD, MPI_STATUS_IGNORE);
	if (rank)
		MPI_Send(buffer, size, MPI_BYTE, 0, 0, WORLD);
}

static void window(char *buffer, int size)
{
	MPI_Request requests[WINDOW];

	for (int i = 0; i < WINDOW; i++) {
		if (rank)
			MPI_Irecv(buffer + i * size, size, MPI_BYTE, 0, 0, WORLD, &requests[i]);
		else
			MPI_Isend(buffer, size, MPI_BYTE, 1, 0, WORLD, &requests[i]);
	}
	MPI_Waitall(WINDOW, requests, MPI_STATUSES_IGNORE);
	if (rank)
		MPI_Send(NULL, 0, MPI_BYTE, 0, 0, WORLD);
	else
		MPI_Recv(NULL, 0, MPI_BYTE, 1, 0, WORLD, MPI_STATUS_IGNORE);
}

/* Seconds for each step, in the first batch that is long enough to time. */
static double measure(void (*step)(char *buffer, int size), char *buffer, int size)
{
	if (rank)
		memset(buffer, 0, size);
	else
		pattern_fill(buffer, size, size);
	if (rank < 2)
		step(buffer, size);
	for (long steps = 1;; steps *= 2) {
		double seconds = MPI_Wtime();

		for (long i = 0; rank < 2 && i < steps; i++)
			step(buffer, size);
		seconds = MPI_Wtime() - seconds;
		MPI_Bcast(&seconds, 1, MPI_DOUBLE, 0, WORLD);
		if (seconds >= SECONDS) {
			check(rank >= 2 || pattern_holds(buffer, size, size));
			return seconds / steps;
		}
	}
}

void speed(void)
{
	static const int table_sizes[] = {8, 256, 4096, 65536, LARGEST};
	char *buffer = allocate((size_t)WINDOW * LARGEST);

	if (!rank)
		printf("\n%10s %14s %18s\n", "bytes", "latency (us)", "bandwidth (MB/s)");
	for (int i = 0; i < COUNT_OF(table_sizes); i++) {
		int size = table_sizes[i];
		double latency = measure(round_trip, buffer, size) / 2;
		double bandwidth = (double)WINDOW * size / measure(window, buffer, size);

		if (!rank)
			printf("%10d %14.2f %18.2f\n", size, latency * 1e6, bandwidth / 1e6);
	}
	if (!rank)
		printf("\n");
	free(buffer);
}
