/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Times the named kinds of OpenSHMEM work, as works.c does for MPI. It takes two PEs. */
#include <shmem.h>

#include "timing.h"

#define HEAP_SIZE ((size_t)1 << 20)
#define STREAM 64

static int me;
static uint8_t local[HEAP_SIZE];
static struct symmetric {
	uint8_t written[HEAP_SIZE];
	uint8_t read[HEAP_SIZE];
	long sum;
	long ball;
	double seconds;
} * heap;
/* Counts the steps, on both sides alike. */
static long step_number;

/* The first PE makes the accesses, while the other waits in the barrier that ends the batch. */
static void put(int bytes)
{
	if (me)
		return;
	shmem_putmem(heap->written, memset(local, (uint8_t)step_number, bytes), bytes, 1);
	shmem_quiet();
}

static void put_stream(int bytes)
{
	if (me)
		return;
	for (size_t i = 0; i < STREAM; i++)
		shmem_putmem(heap->written + i * bytes, memset(local, (uint8_t)step_number, bytes),
			     bytes, 1);
	shmem_quiet();
}

static void get(int bytes)
{
	if (me)
		return;
	shmem_getmem(local, heap->read, bytes, 1);
	check(local, bytes, UINT8_MAX);
}

static void fetch_add(int bytes)
{
	static long added;

	if (!me && shmem_long_atomic_fetch_add(&heap->sum, 1, 1) != added++)
		abort();
}

static void ping_pong(int bytes)
{
	if (me)
		shmem_long_wait_until(&heap->ball, SHMEM_CMP_EQ, step_number);
	shmem_long_p(&heap->ball, step_number, !me);
	if (!me)
		shmem_long_wait_until(&heap->ball, SHMEM_CMP_EQ, step_number);
}

static void barrier(int bytes)
{
	shmem_barrier_all();
}

static const struct work {
	const char *name;
	void (*step)(int bytes);
	int bytes;
	int parts; /* a step is reported as this many */
} works[] = {
	{"put", put, 8, 1},
	{"put", put, 3000, 1},
	{"put", put, 1000000, 1},
	{"put-stream", put_stream, 8, STREAM},
	{"get", get, 8, 1},
	{"get", get, 1000000, 1},
	{"fetch-add", fetch_add, 8, 1},
	{"ping-pong", ping_pong, 8, 2},
	{"barrier", barrier, 0, 1},
};

/* Returns the first PE's seconds. */
static double time_batch(const struct work *work, long steps)
{
	shmem_barrier_all();

	double start = now();

	while (steps--) {
		step_number++;
		work->step(work->bytes);
	}
	heap->seconds = now() - start;
	shmem_barrier_all();
	if (me && (work->step == put || work->step == put_stream))
		check(heap->written, (size_t)work->bytes * work->parts, (uint8_t)step_number);
	return shmem_double_g(&heap->seconds, 0);
}

static void run(const struct work *work, double least)
{
	struct batches batches = {.steps = 1, .least = least};
	double seconds;

	time_batch(work, 1);
	do
		seconds = time_batch(work, batches.steps);
	while (!is_last_batch(&batches, seconds));
	if (!me)
		report(work->name, work->bytes, seconds / (double)batches.steps / work->parts);
}

int main(int count, char **arguments)
{
	shmem_init();
	me = shmem_my_pe();
	heap = shmem_calloc(1, sizeof(*heap));
	if (count < 3 || shmem_n_pes() != 2 || !heap) {
		(void)fprintf(stderr, "usage: shmem MILLISECONDS NAME..., on 2 PEs\n");
		return 2;
	}
	memset(heap->read, UINT8_MAX, HEAP_SIZE);
	for (size_t i = 0; i < sizeof(works) / sizeof(*works); i++)
		if (is_named(works[i].name, count, arguments))
			run(&works[i], strtod(arguments[1], NULL) / 1000);
	shmem_finalize();
	return 0;
}
