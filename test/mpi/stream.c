/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * Numbered messages between all ranks, for as long as a script disturbs the network. In the current
 * directory, rank 0 adds a line to "rounds" after each round, and ends when "stop" exists.
 */
#include <unistd.h>

#include "checked.h"

#define BURST (SIZE_COUNT - 1)

/* All have one tag, so a message that is lost, repeated or late puts the wrong bytes somewhere. */
static void exchange(int round, int to, int from)
{
	int room = sizes[BURST - 1];
	char *out = allocate((size_t)room * BURST), *in = allocate((size_t)room * BURST);
	MPI_Request requests[2 * BURST];
	MPI_Status statuses[2 * BURST];

	for (int i = 0; i < BURST; i++) {
		int size = sizes[(i + round) % BURST];

		pattern_fill(out + i * room, size, seed_of(rank * ranks + to, round * BURST + i));
		MPI_Irecv(in + i * room, room, MPI_BYTE, from, 0, WORLD, &requests[i]);
		MPI_Isend(out + i * room, size, MPI_BYTE, to, 0, WORLD, &requests[BURST + i]);
	}
	MPI_Waitall(2 * BURST, requests, statuses);
	for (int i = 0; i < BURST; i++) {
		int size;

		MPI_Get_count(&statuses[i], MPI_BYTE, &size);
		check(size == sizes[(i + round) % BURST]);
		check(pattern_holds(in + i * room, size,
				    seed_of(from * ranks + rank, round * BURST + i)));
	}
	free(out);
	free(in);
}

static bool round_end(int round)
{
	FILE *file = fopen("rounds", "a");

	check(file);
	fprintf(file, "%d\n", round);
	check(!fclose(file));
	return !access("stop", F_OK);
}

void stream(void)
{
	int stop = 0, found;

	for (int round = 0; !stop; round++) {
		for (int distance = 1; distance < ranks; distance++)
			exchange(round, (rank + distance) % ranks,
				 (rank + ranks - distance) % ranks);
		stop = !rank && round_end(round);
		MPI_Bcast(&stop, 1, MPI_INT, 0, WORLD);
	}
	MPI_Barrier(WORLD);
	MPI_Iprobe(MPI_ANY_SOURCE, MPI_ANY_TAG, WORLD, &found, MPI_STATUS_IGNORE);
	check(!found);
}
