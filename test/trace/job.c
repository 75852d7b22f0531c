/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * An MPI job whose traffic is known: job ring|deadlock|sends ROUNDS
 *
 * MPI's own messages, in MPI_Init() and MPI_Finalize(), don't travel over weft, and the job uses
 * no collective. Each rank prints what it sent.
 */
#include <err.h>
#include <mpi.h>
#include <rdma/fabric.h>
#include <rdma/fi_ext_weft.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static const int sizes[] = {0, 8, 1000, 20000, 300000};
static char outgoing[300000];
static char incoming[sizeof(outgoing)];
static struct fi_weft_trace_ops *trace;
static int rank;
static int ranks;

static struct fid_fabric *open_extension(void)
{
	struct fid_fabric *fabric;
	struct fi_info *info;

	if (fi_getinfo(FI_VERSION(1, 17), NULL, NULL, 0, NULL, &info) ||
	    fi_fabric(info->fabric_attr, &fabric, NULL) ||
	    fi_open_ops(&fabric->fid, FI_WEFT_TRACE_OPS, 0, (void **)&trace, NULL))
		errx(1, "the extension is not available");
	fi_freeinfo(info);
	return fabric;
}

static void count_departures(const struct fi_weft_event *events, size_t count, void *total)
{
	for (size_t i = 0; i < count; i++)
		*(long *)total += !strcmp(trace->event_name(events[i].type), "MESSAGE_OUT");
}

static void pass_on(int size)
{
	MPI_Request request;

	MPI_Irecv(incoming, size, MPI_BYTE, (rank + ranks - 1) % ranks, 1, MPI_COMM_WORLD,
		  &request);
	MPI_Send(outgoing, size, MPI_BYTE, (rank + 1) % ranks, 1, MPI_COMM_WORLD);
	MPI_Wait(&request, MPI_STATUS_IGNORE);
}

static void ring(long rounds, bool subscribe)
{
	long messages = 0;
	long bytes = 0;
	long seen = 0;

	if (subscribe && trace->subscribe(count_departures, &seen))
		errx(1, "cannot subscribe");
	trace->mark("the ring starts");
	for (; messages < rounds; messages++) {
		int size = sizes[(size_t)messages % (sizeof(sizes) / sizeof(*sizes))];

		pass_on(size);
		bytes += size;
	}
	if (subscribe && (trace->unsubscribe(count_departures, &seen) || seen != messages))
		errx(1, "the subscriber saw %ld of %ld messages leave", seen, messages);
	printf("sent [%d,%d,%ld,%ld]\n", rank, (rank + 1) % ranks, messages, bytes);
}

static void say_stuck(void)
{
	char name[32];

	(void)snprintf(name, sizeof(name), "stuck.%d", rank);

	FILE *file = fopen(name, "w");

	if (!file || fprintf(file, "%d\n", getpid()) < 0 || fclose(file))
		err(1, "%s", name);
}

/* Each rank sends a long message before it receives. */
static void send_first(void)
{
	say_stuck();
	MPI_Send(outgoing, sizeof(outgoing), MPI_BYTE, (rank + 1) % ranks, 7, MPI_COMM_WORLD);
	errx(1, "a long send ended without its receive");
}

/* Each rank sends with the wrong tag, says so with a file, and waits until it is killed. */
static void deadlock(long rounds)
{
	MPI_Request request;
	int found = 0;

	for (long i = 0; i < rounds; i++)
		pass_on(8);
	MPI_Irecv(incoming, 64, MPI_BYTE, (rank + ranks - 1) % ranks, 0x42, MPI_COMM_WORLD,
		  &request);
	MPI_Send(outgoing, 64, MPI_BYTE, (rank + 1) % ranks, 0x24, MPI_COMM_WORLD);
	while (!found)
		MPI_Iprobe((rank + ranks - 1) % ranks, 0x24, MPI_COMM_WORLD, &found,
			   MPI_STATUS_IGNORE);
	say_stuck();
	for (found = 0; !found; usleep(10000))
		MPI_Test(&request, &found, MPI_STATUS_IGNORE);
	errx(1, "a receive matched the wrong tag");
}

int main(int argc, char **argv)
{
	if (argc != 3)
		errx(2, "usage: job ring|deadlock|sends ROUNDS");
	MPI_Init(&argc, &argv);
	MPI_Comm_rank(MPI_COMM_WORLD, &rank);
	MPI_Comm_size(MPI_COMM_WORLD, &ranks);

	struct fid_fabric *fabric = open_extension();
	long rounds = strtol(argv[2], NULL, 10);

	if (!strcmp(argv[1], "deadlock"))
		deadlock(rounds);
	if (!strcmp(argv[1], "sends"))
		send_first();
	/* The other ranks keep to the tracer's fast path. */
	ring(rounds, rank == 0);
	fi_close(&fabric->fid);
	return MPI_Finalize();
}
