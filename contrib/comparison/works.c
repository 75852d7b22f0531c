/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * works MILLISECONDS NAME...: times those kinds of MPI work for that long each, on an even number
 * of ranks. Senders write every byte, and receives and gets check every byte, inside the timed
 * loop.
 */
#include <mpi.h>
#include <pthread.h>

#include "timing.h"

#define BUFFER_SIZE ((size_t)16 << 20)
#define WINDOW_SIZE ((size_t)1 << 20)
#define STREAM 64
#define THREADS_MAX 8
#define BUSY_GETS 20
#define BUSY_SECONDS 0.02
#define WARM_UP_SECONDS 0.02

static int rank, ranks, partner;
/* Each thread has its own buffers, tag and mark. */
static __thread uint8_t *out, *in;
static __thread int tag;
static MPI_Win window;
/* Of the present step, the same on all ranks. */
static __thread uint8_t mark;

static void pass(int from, int bytes, int count, MPI_Datatype type)
{
	if (rank % 2 == from) {
		memset(out, mark, bytes);
		MPI_Send(out, count, type, partner, tag, MPI_COMM_WORLD);
	} else {
		MPI_Recv(in, count, type, partner, tag, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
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
			MPI_Irecv(in + i * bytes, bytes, MPI_BYTE, partner, tag + 1, MPI_COMM_WORLD,
				  &requests[i]);
		else
			MPI_Isend(memset(out + i * bytes, mark, bytes), bytes, MPI_BYTE, partner,
				  tag + 1, MPI_COMM_WORLD, &requests[i]);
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
	bool busy;   /* the target computes, and each step is timed alone */
	int threads; /* so many of each rank take the steps at once */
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
	{"threads-1", stream, {8}, .parts = STREAM, .threads = 1},
	{"threads-2", stream, {8}, .parts = 2 * STREAM, .threads = 2},
	{"threads-8", stream, {8}, .parts = 8 * STREAM, .threads = THREADS_MAX},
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

struct lane {
	pthread_t thread;
	const struct work *work;
	int bytes;
	long steps;
	int tag;
	uint8_t *out, *in;
};

static void *take_steps(void *argument)
{
	const struct lane *lane = argument;

	tag = lane->tag;
	out = lane->out;
	in = lane->in;
	for (long left = lane->steps; left--; mark++)
		lane->work->step(lane->bytes);
	return NULL;
}

static void take_steps_in_threads(const struct work *work, int bytes, long steps)
{
	struct lane lanes[THREADS_MAX];

	for (int i = 0; i < work->threads; i++) {
		size_t offset = BUFFER_SIZE / THREADS_MAX * i;

		lanes[i] = (struct lane){0, work, bytes, steps, 2 * i, out + offset, in + offset};
		if (pthread_create(&lanes[i].thread, NULL, take_steps, &lanes[i]))
			abort();
	}
	for (int i = 0; i < work->threads; i++)
		pthread_join(lanes[i].thread, NULL);
}

/* Returns rank 0's seconds. */
static double time_batch(const struct work *work, int bytes, long steps)
{
	MPI_Barrier(MPI_COMM_WORLD);
	for (double end = now() + (rank % 2 ? BUSY_SECONDS : 1e-4); work->busy && now() < end;)
		continue;

	double start = now();

	if (work->threads)
		take_steps_in_threads(work, bytes, steps);
	else
		take_steps(&(struct lane){0, work, bytes, steps, 0, out, in});

	double seconds = now() - start;

	MPI_Barrier(MPI_COMM_WORLD);
	MPI_Bcast(&seconds, 1, MPI_DOUBLE, 0, MPI_COMM_WORLD);
	return seconds;
}

static double time_step(const struct work *work, int bytes, double least)
{
	/* Starting threads must not count for much. */
	struct batches batches = {.steps = work->threads ? 16 : 1, .least = least};
	double seconds;

	time_batch(work, bytes, 1);
	if (work->busy)
		return time_batch(work, bytes, 1);
	do
		seconds = time_batch(work, bytes, batches.steps);
	while (!is_last_batch(&batches, seconds));
	return seconds / (double)batches.steps / (work->parts ? work->parts : 1);
}

static void run(const struct work *work, double least)
{
	void *own = work->window ? open_window(work->window) : NULL;

	for (const int *size = work->sizes; *size || size == work->sizes; size++) {
		double seconds = time_step(work, *size, least);

		if (!rank)
			report(work->name, *size, seconds);
	}
	if (work->window) {
		MPI_Win_unlock_all(window);
		MPI_Win_free(&window);
	}
	free(own);
}

int main(int count, char **arguments)
{
	double start = now();
	int wanted = MPI_THREAD_SINGLE;
	int level;

	for (size_t i = 0; i < sizeof(works) / sizeof(*works); i++)
		if (works[i].threads && is_named(works[i].name, count, arguments))
			wanted = MPI_THREAD_MULTIPLE;
	MPI_Init_thread(NULL, NULL, wanted, &level);
	MPI_Barrier(MPI_COMM_WORLD);
	MPI_Comm_rank(MPI_COMM_WORLD, &rank);
	MPI_Comm_size(MPI_COMM_WORLD, &ranks);
	partner = rank ^ 1;
	out = malloc(BUFFER_SIZE);
	in = malloc(BUFFER_SIZE);
	if (count < 3 || level < wanted || ranks % 2 || ranks > 128 || !out || !in) {
		fprintf(stderr, "usage: works MILLISECONDS NAME..., on 2, 4, ... 128 ranks\n");
		return MPI_Abort(MPI_COMM_WORLD, 2);
	}
	if (!rank && is_named("start-up", count, arguments))
		report("start-up", 0, now() - start);
	time_step(works, 8, WARM_UP_SECONDS);
	for (size_t i = 0; i < sizeof(works) / sizeof(*works); i++)
		if (is_named(works[i].name, count, arguments))
			run(&works[i], strtod(arguments[1], NULL) / 1000);
	return MPI_Finalize();
}
