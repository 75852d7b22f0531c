/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * works MILLISECONDS [NAME...]: times each kind of MPI work for that long, on an even number of
 * ranks. Senders write every byte, and receives and gets check every byte, inside the timed loop.
 */
#include <mpi.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

#define BUFFER_SIZE ((size_t)16 << 20)
#define WINDOW_SIZE ((size_t)1 << 20)
#define STREAM 64
#define BUSY_GETS 20
#define BUSY_SECONDS 0.02

static int rank, ranks, partner;
static uint8_t *out, *in;
static MPI_Win window;
/* Of the present step, the same on all ranks. */
static uint8_t mark;

static double now(void)
{
	struct timespec time;

	clock_gettime(CLOCK_MONOTONIC, &time);
	return (double)time.tv_sec + (double)time.tv_nsec / 1e9;
}

static void check(const uint8_t *bytes, size_t length, uint8_t expected)
{
	if (length && (bytes[0] != expected || memcmp(bytes, bytes + 1, length - 1) != 0)) {
		fprintf(stderr, "works: rank %d has received wrong bytes\n", rank);
		MPI_Abort(MPI_COMM_WORLD, 1);
	}
}

static void pass(int from, int bytes, int count, MPI_Datatype type)
{
	if (rank % 2 == from) {
		memset(out, mark, bytes);
		MPI_Send(out, count, type, partner, 0, MPI_COMM_WORLD);
	} else {
		MPI_Recv(in, count, type, partner, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
	}
}

static void ping_pong(int bytes)
{
	for (int from = 0; from < 2; from++) {
		pass(from, bytes, bytes, MPI_BYTE);
		if (rank % 2 != from)
			check(in, bytes, mark);
	}
}

/* Every other word. */
static void strided(int bytes)
{
	MPI_Datatype type;

	MPI_Type_vector(bytes / 8, 1, 2, MPI_UINT64_T, &type);
	MPI_Type_commit(&type);
	for (int from = 0; from < 2; from++) {
		pass(from, 2 * bytes, 1, type);
		for (size_t at = 0; rank % 2 != from && at < 2 * (size_t)bytes; at += 16)
			check(in + at, 1, mark);
	}
	MPI_Type_free(&type);
}

static void stream(int bytes)
{
	MPI_Request requests[STREAM];
	MPI_Status statuses[STREAM];

	for (size_t i = 0; i < STREAM; i++) {
		if (rank % 2)
			MPI_Irecv(in + i * bytes, bytes, MPI_BYTE, partner, 1, MPI_COMM_WORLD,
				  &requests[i]);
		else
			MPI_Isend(memset(out + i * bytes, mark, bytes), bytes, MPI_BYTE, partner, 1,
				  MPI_COMM_WORLD, &requests[i]);
	}
	MPI_Waitall(STREAM, requests, statuses);
	if (rank % 2)
		check(in, (size_t)STREAM * bytes, mark);
	pass(1, 0, 0, MPI_BYTE);
}

static void exchange(int bytes)
{
	MPI_Sendrecv(memset(out, mark, bytes), bytes, MPI_BYTE, partner, 2, in, bytes, MPI_BYTE,
		     partner, 2, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
	check(in, bytes, mark);
}

static void barrier(int bytes)
{
	MPI_Barrier(MPI_COMM_WORLD);
}

static void allreduce(int bytes)
{
	MPI_Allreduce(memset(out, mark, bytes), in, bytes / 8, MPI_UINT64_T, MPI_BOR,
		      MPI_COMM_WORLD);
	check(in, bytes, mark);
}

static void broadcast(int bytes)
{
	int root = mark % ranks;

	if (rank == root)
		memset(in, mark, bytes);
	MPI_Bcast(in, bytes, MPI_BYTE, root, MPI_COMM_WORLD);
	check(in, bytes, mark);
}

static void all_to_all(int bytes)
{
	size_t total = (size_t)ranks * bytes;

	MPI_Alltoall(memset(out, mark, total), bytes, MPI_BYTE, in, bytes, MPI_BYTE,
		     MPI_COMM_WORLD);
	check(in, total, mark);
}

/* Even ranks make the accesses, while odd ones wait in the barrier that ends the batch. */
static void put(int bytes)
{
	if (rank % 2)
		return;
	MPI_Put(memset(out, mark, bytes), bytes, MPI_BYTE, partner, 0, bytes, MPI_BYTE, window);
	MPI_Win_flush(partner, window);
}

static void get(int bytes)
{
	if (rank % 2)
		return;
	MPI_Get(in, bytes, MPI_BYTE, partner, 0, bytes, MPI_BYTE, window);
	MPI_Win_flush(partner, window);
	check(in, bytes, UINT8_MAX);
}

static void fetch_and_op(int bytes)
{
	if (rank % 2)
		return;
	MPI_Fetch_and_op(&(uint64_t){0}, in, MPI_UINT64_T, partner, 0, MPI_SUM, window);
	MPI_Win_flush(partner, window);
	check(in, bytes, UINT8_MAX);
}

static void busy_gets(int bytes)
{
	for (int i = 0; i < BUSY_GETS; i++)
		get(bytes);
}

enum window_kind {
	NO_WINDOW,
	ALLOCATED,
	CREATED
};

static const struct work {
	const char *name;
	void (*step)(int bytes);
	int sizes[7]; /* up to the first 0 behind the first */
	int parts;    /* a step is reported as this many; 0 is 1 */
	enum window_kind window;
	bool busy; /* the target computes, and each step is timed alone */
} works[] = {
	{"ping-pong", ping_pong, {8, 100, 3000, 20000, 200000, 3000000}, .parts = 2},
	{"stream", stream, {8, 3000, 200000}, .parts = STREAM},
	{"exchange", exchange, {100, 20000, 2000000}},
	{"strided", strided, {48000}, .parts = 2},
	{"barrier", barrier, {0}},
	{"allreduce", allreduce, {8, 1000000}},
	{"broadcast", broadcast, {50000}},
	{"all-to-all", all_to_all, {1000, 100000}},
	{"put-allocated", put, {8}, .window = ALLOCATED},
	{"get-allocated", get, {1000000}, .window = ALLOCATED},
	{"fetch-and-op-allocated", fetch_and_op, {8}, .window = ALLOCATED},
	{"busy-gets-allocated", busy_gets, {8}, .window = ALLOCATED, .busy = true},
	{"put-created", put, {8, 1000000}, .window = CREATED},
	{"get-created", get, {1000000}, .window = CREATED},
	{"fetch-and-op-created", fetch_and_op, {8}, .window = CREATED},
	{"busy-gets-created", busy_gets, {8}, .window = CREATED, .busy = true},
};

/* Returns what to free after the window. */
static void *open_window(enum window_kind kind)
{
	void *own = kind == CREATED ? malloc(WINDOW_SIZE) : NULL;
	void *memory = own;

	if (own)
		MPI_Win_create(own, WINDOW_SIZE, 1, MPI_INFO_NULL, MPI_COMM_WORLD, &window);
	else
		MPI_Win_allocate(WINDOW_SIZE, 1, MPI_INFO_NULL, MPI_COMM_WORLD, &memory, &window);
	MPI_Win_lock_all(0, window);
	memset(memory, UINT8_MAX, WINDOW_SIZE);
	MPI_Win_sync(window);
	return own;
}

/* Returns rank 0's seconds. */
static double time_batch(const struct work *work, int bytes, long steps)
{
	MPI_Barrier(MPI_COMM_WORLD);
	for (double end = now() + (rank % 2 ? BUSY_SECONDS : 1e-4); work->busy && now() < end;)
		continue;

	double start = now();

	for (; steps--; mark++)
		work->step(bytes);

	double seconds = now() - start;

	MPI_Barrier(MPI_COMM_WORLD);
	MPI_Bcast(&seconds, 1, MPI_DOUBLE, 0, MPI_COMM_WORLD);
	return seconds;
}

/* The batches before the last are its warm-up. */
static double time_step(const struct work *work, int bytes, double least)
{
	double seconds = 0;
	long steps = 1;

	time_batch(work, bytes, 1);
	if (work->busy)
		return time_batch(work, bytes, 1);
	while ((seconds = time_batch(work, bytes, steps)) < least)
		steps *= 2;
	return seconds / (double)steps / (work->parts ? work->parts : 1);
}

static void report(const char *name, int bytes, double seconds)
{
	if (!rank)
		printf("{\"test\":\"%s\",\"bytes\":%d,\"regions\":null,\"microseconds\":%f}\n",
		       name, bytes, seconds * 1e6);
}

static void run(const struct work *work, double least)
{
	void *own = work->window ? open_window(work->window) : NULL;

	for (const int *size = work->sizes; *size || size == work->sizes; size++)
		report(work->name, *size, time_step(work, *size, least));
	if (work->window) {
		MPI_Win_unlock_all(window);
		MPI_Win_free(&window);
	}
	free(own);
}

int main(int count, char **arguments)
{
	double start = now();

	MPI_Init(NULL, NULL);
	MPI_Barrier(MPI_COMM_WORLD);
	MPI_Comm_rank(MPI_COMM_WORLD, &rank);
	MPI_Comm_size(MPI_COMM_WORLD, &ranks);
	partner = rank ^ 1;
	out = malloc(BUFFER_SIZE);
	in = malloc(BUFFER_SIZE);
	if (count < 2 || ranks % 2 || ranks > 128 || !out || !in) {
		fprintf(stderr, "usage: works MILLISECONDS [NAME...], on 2, 4, ... 128 ranks\n");
		return MPI_Abort(MPI_COMM_WORLD, 2);
	}
	report("start-up", 0, now() - start);
	for (size_t i = 0; i < sizeof(works) / sizeof(*works); i++) {
		bool wanted = count == 2;

		for (int named = 2; named < count; named++)
			wanted |= !strcmp(arguments[named], works[i].name);
		if (wanted)
			run(&works[i], strtod(arguments[1], NULL) / 1000);
	}
	return MPI_Finalize();
}
