/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Several threads of each rank in MPI at once, under MPI_THREAD_MULTIPLE. */
#include <pthread.h>

#include "checked.h"

#define THREADS 3
#define TURNS 5

/* Each has its own window: Open MPI 4.1 loses track of flushes when threads share one. */
struct worker {
	pthread_t thread;
	int number;
	MPI_Comm comm;
	MPI_Win window;
	int64_t *total;
};

static void exchange(MPI_Comm comm, int tag)
{
	char *out = allocate(LARGEST_SIZE), *in = allocate(LARGEST_SIZE);
	MPI_Request requests[2 * SIZE_COUNT];
	int offset = 0, count = 0;

	for (int i = 0; i < SIZE_COUNT - 1; offset += sizes[i++]) {
		pattern_fill(out + offset, sizes[i], seed_of(rank, tag * SIZE_COUNT + i));
		MPI_Isend(out + offset, sizes[i], MPI_BYTE, right, tag, comm, &requests[count++]);
		MPI_Irecv(in + offset, sizes[i], MPI_BYTE, left, tag, comm, &requests[count++]);
	}
	MPI_Waitall(count, requests, MPI_STATUSES_IGNORE);
	offset = 0;
	for (int i = 0; i < SIZE_COUNT - 1; offset += sizes[i++])
		check(pattern_holds(in + offset, sizes[i], seed_of(left, tag * SIZE_COUNT + i)));
	free(out);
	free(in);
}

static void *work(void *argument)
{
	struct worker *worker = argument;
	int64_t step = worker->number + 1, before;

	exchange(WORLD, worker->number);
	exchange(worker->comm, THREADS + worker->number);
	MPI_Win_lock(MPI_LOCK_SHARED, right, 0, worker->window);
	for (int i = 0; i < TURNS; i++) {
		MPI_Fetch_and_op(&step, &before, MPI_INT64_T, right, 0, MPI_SUM, worker->window);
		MPI_Win_flush(right, worker->window);
		check(before == i * step);
	}
	MPI_Win_unlock(right, worker->window);
	MPI_Barrier(worker->comm);
	check(*worker->total == TURNS * step);
	return NULL;
}

void threads(void)
{
	struct worker workers[THREADS];

	for (int i = 0; i < THREADS; i++) {
		workers[i] = (struct worker){.number = i, .total = allocate(sizeof(int64_t))};
		MPI_Comm_dup(WORLD, &workers[i].comm);
		MPI_Win_create(workers[i].total, sizeof(int64_t), sizeof(int64_t), MPI_INFO_NULL,
			       WORLD, &workers[i].window);
	}
	for (int i = 0; i < THREADS; i++)
		check(!pthread_create(&workers[i].thread, NULL, work, &workers[i]));
	for (int i = 0; i < THREADS; i++)
		check(!pthread_join(workers[i].thread, NULL));
	for (int i = 0; i < THREADS; i++) {
		MPI_Win_free(&workers[i].window);
		MPI_Comm_free(&workers[i].comm);
		free(workers[i].total);
	}
}
