/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * Numbered traffic between all ranks, for as long as a script disturbs the network. In the current
 * directory, rank 0 adds each round's milliseconds to "rounds", and ends when "stop" exists.
 */
#include <sched.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "checked.h"

#define BURST (SIZE_COUNT - 1)
/* Enough to be striped. */
#define BULK_SIZE 300001
#define TICKETS 4

static bool naps;

/* Open MPI calls this when it is idle. Spinning through each outage would starve emulated hosts. */
int sched_yield(void)
{
	return naps ? usleep(2000) : (int)syscall(SYS_sched_yield);
}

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

/* Memory is used again, since only that is striped over all rails. */
struct bulk {
	MPI_Win window;
	struct exposed {
		int64_t tickets;
		char put[BULK_SIZE], got[BULK_SIZE];
	} * exposed;
	char out[BULK_SIZE], in[BULK_SIZE];
};

/* A ticket that is drawn twice, or never, puts all later ones out of step. */
static void draw_tickets(struct bulk *bulk, int round)
{
	int64_t one = 1, drawn[TICKETS];

	for (int i = 0; i < TICKETS; i++)
		MPI_Fetch_and_op(&one, &drawn[i], MPI_INT64_T, right,
				 offsetof(struct exposed, tickets), MPI_SUM, bulk->window);
	MPI_Win_flush(right, bulk->window);
	for (int i = 0; i < TICKETS; i++)
		check(drawn[i] == (int64_t)round * TICKETS + i);
}

/* A large message, put or get, in turns. */
static void move_bulk(struct bulk *bulk, int round)
{
	struct exposed *exposed = bulk->exposed;
	char *from = round % 3 == 2 ? exposed->got : bulk->out;
	char *into = round % 3 == 1 ? exposed->put : bulk->in;

	pattern_fill(from, BULK_SIZE, seed_of(rank, round));
	MPI_Barrier(WORLD);
	if (from == exposed->got)
		MPI_Get(into, BULK_SIZE, MPI_BYTE, left, offsetof(struct exposed, got), BULK_SIZE,
			MPI_BYTE, bulk->window);
	else if (into == exposed->put)
		MPI_Put(from, BULK_SIZE, MPI_BYTE, right, offsetof(struct exposed, put), BULK_SIZE,
			MPI_BYTE, bulk->window);
	else
		MPI_Sendrecv(from, BULK_SIZE, MPI_BYTE, right, 1, into, BULK_SIZE, MPI_BYTE, left,
			     1, WORLD, MPI_STATUS_IGNORE);
	draw_tickets(bulk, round);
	MPI_Win_flush_all(bulk->window);
	MPI_Barrier(WORLD);
	check(pattern_holds(into, BULK_SIZE, seed_of(left, round)));
}

static bool round_end(double seconds)
{
	FILE *file = fopen("rounds", "a");

	check(file);
	fprintf(file, "%.0f\n", 1000 * seconds);
	check(!fclose(file));
	return !access("stop", F_OK);
}

static void run_rounds(struct bulk *bulk)
{
	int stop = 0, found;
	double end = MPI_Wtime();

	for (int round = 0; !stop; round++) {
		double start = end;

		for (int distance = 1; distance < ranks; distance++)
			exchange(round, (rank + distance) % ranks,
				 (rank + ranks - distance) % ranks);
		if (bulk)
			move_bulk(bulk, round);
		end = MPI_Wtime();
		stop = !rank && round_end(end - start);
		MPI_Bcast(&stop, 1, MPI_INT, 0, WORLD);
	}
	MPI_Barrier(WORLD);
	MPI_Iprobe(MPI_ANY_SOURCE, MPI_ANY_TAG, WORLD, &found, MPI_STATUS_IGNORE);
	check(!found);
}

void stream(void)
{
	run_rounds(NULL);
}

void mixed_stream(void)
{
	struct bulk *bulk = allocate(sizeof(*bulk));

	naps = true;
	bulk->exposed = allocate(sizeof(*bulk->exposed));
	MPI_Win_create(bulk->exposed, sizeof(*bulk->exposed), 1, MPI_INFO_NULL, WORLD,
		       &bulk->window);
	MPI_Win_lock_all(0, bulk->window);
	run_rounds(bulk);
	MPI_Win_unlock_all(bulk->window);
	MPI_Win_free(&bulk->window);
	free(bulk->exposed);
	free(bulk);
}
