/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Point-to-point and collective calls. */
#include "checked.h"

#define FLOOD 300

static char *out, *in;

static int received_bytes(const MPI_Status *status)
{
	int count;

	MPI_Get_count(status, MPI_BYTE, &count);
	return count;
}

static void every_size(int to, int from, bool synchronous)
{
	for (int i = 0; i < SIZE_COUNT; i++) {
		MPI_Request request;
		MPI_Status status;

		pattern_fill(out, sizes[i], seed_of(rank, i));
		MPI_Irecv(in, LARGEST_SIZE, MPI_BYTE, from, i, WORLD, &request);
		(synchronous ? MPI_Ssend : MPI_Send)(out, sizes[i], MPI_BYTE, to, i, WORLD);
		MPI_Wait(&request, &status);
		check(received_bytes(&status) == sizes[i]);
		check(pattern_holds(in, sizes[i], seed_of(from, i)));
	}
}

static int flood_size(int number)
{
	return number % 50 ? number : sizes[SIZE_COUNT - 2];
}

/* Small messages must not overtake the large ones before them, though all are unexpected. */
static void unexpected_messages_keep_their_order(void)
{
	MPI_Request requests[FLOOD];
	MPI_Status status;

	pattern_fill(out, LARGEST_SIZE, rank);
	for (int i = 0; i < FLOOD; i++)
		MPI_Isend(out, flood_size(i), MPI_BYTE, right, i, WORLD, &requests[i]);
	MPI_Probe(left, FLOOD - 1, WORLD, &status);
	for (int i = 0; i < FLOOD; i++) {
		MPI_Recv(in, LARGEST_SIZE, MPI_BYTE, MPI_ANY_SOURCE, MPI_ANY_TAG, WORLD, &status);
		check(status.MPI_SOURCE == left && status.MPI_TAG == i);
		check(received_bytes(&status) == flood_size(i));
		check(pattern_holds(in, flood_size(i), left));
	}
	MPI_Waitall(FLOOD, requests, MPI_STATUSES_IGNORE);
}

/* The sends are standard ones: Open MPI 4.1 never acknowledges a claimed synchronous send. */
static void claimed_messages(void)
{
	MPI_Request requests[SIZE_COUNT];

	pattern_fill(out, LARGEST_SIZE, rank);
	for (int i = 0; i < SIZE_COUNT; i++)
		MPI_Isend(out, sizes[i], MPI_BYTE, right, i, WORLD, &requests[i]);
	for (int i = SIZE_COUNT - 1; i >= 0; i--) {
		MPI_Message message;
		MPI_Status status;
		int found;

		MPI_Mprobe(left, i, WORLD, &message, &status);
		check(received_bytes(&status) == sizes[i]);
		MPI_Iprobe(left, i, WORLD, &found, &status);
		check(!found);
		MPI_Mrecv(in, sizes[i], MPI_BYTE, &message, &status);
		check(pattern_holds(in, sizes[i], left));
	}
	MPI_Waitall(SIZE_COUNT, requests, MPI_STATUSES_IGNORE);
}

static void cancelled_receive(void)
{
	MPI_Request request;
	MPI_Status status;
	int cancelled;

	MPI_Irecv(in, 8, MPI_BYTE, left, 0, WORLD, &request);
	MPI_Cancel(&request);
	MPI_Wait(&request, &status);
	MPI_Test_cancelled(&status, &cancelled);
	check(cancelled);
}

static void truncated_receive(int size)
{
	MPI_Request request;
	MPI_Comm tolerant;
	int class;

	MPI_Comm_dup(WORLD, &tolerant);
	MPI_Comm_set_errhandler(tolerant, MPI_ERRORS_RETURN);
	pattern_fill(in + size / 2, size / 2, 1);
	MPI_Isend(out, size, MPI_BYTE, right, 0, tolerant, &request);
	MPI_Error_class(MPI_Recv(in, size / 2, MPI_BYTE, left, 0, tolerant, MPI_STATUS_IGNORE),
			&class);
	check(class == MPI_ERR_TRUNCATE);
	check(pattern_holds(in + size / 2, size / 2, 1));
	MPI_Wait(&request, MPI_STATUS_IGNORE);
	MPI_Comm_free(&tolerant);
}

static void strided_message(int count)
{
	int *source = (int *)out, *target = (int *)in;
	MPI_Datatype every_third;

	MPI_Type_vector(count, 1, 3, MPI_INT, &every_third);
	MPI_Type_commit(&every_third);
	for (int i = 0; i < 3 * count; i++) {
		source[i] = i + rank;
		target[i] = -1;
	}
	MPI_Sendrecv(source, 1, every_third, right, 0, target, 1, every_third, left, 0, WORLD,
		     MPI_STATUS_IGNORE);
	for (int i = 0; i < 3 * count; i++)
		check(target[i] == (i % 3 ? -1 : i + left));
	MPI_Type_free(&every_third);
}

static void collectives(int count)
{
	int *source = allocate(sizeof(int) * count * ranks);
	int *target = allocate(sizeof(int) * count * ranks);

	for (int i = 0; i < count * ranks; i++)
		source[i] = i + rank;
	MPI_Allreduce(source, target, count, MPI_INT, MPI_SUM, WORLD);
	for (int i = 0; i < count; i++)
		check(target[i] == i * ranks + ranks * (ranks - 1) / 2);

	MPI_Alltoall(source, count, MPI_INT, target, count, MPI_INT, WORLD);
	for (int i = 0; i < count * ranks; i++)
		check(target[i] == rank * count + i % count + i / count);

	MPI_Bcast(source, count, MPI_INT, ranks - 1, WORLD);
	for (int i = 0; i < count; i++)
		check(source[i] == i + ranks - 1);
	free(source);
	free(target);
}

void two_sided(void)
{
	out = allocate(LARGEST_SIZE);
	in = allocate(LARGEST_SIZE);
	every_size(right, left, false);
	every_size(left, right, true);
	every_size(rank, rank, false);
	/* The barriers keep one step's messages from the wildcards and probes of another. */
	MPI_Barrier(WORLD);
	unexpected_messages_keep_their_order();
	MPI_Barrier(WORLD);
	claimed_messages();
	cancelled_receive();
	MPI_Barrier(WORLD);
	truncated_receive(64);
	truncated_receive(200000);
	strided_message(10);
	strided_message(20000);
	collectives(1);
	collectives(10000);
	free(out);
	free(in);
}
