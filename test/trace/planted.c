/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * An MPI job that a seed shapes, with a planted fault or none: planted FAULT SEED
 *
 * Each step works a little, exchanges messages with two neighbours and calls a collective. Rank 0
 * prints the ranks that a finding may name first, and the text that it must hold.
 */
#include <err.h>
#include <mpi.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

#define STEPS 8
#define RANKS_MAX 64
#define BYTES_MAX 200000

enum fault {
	HEALTHY,
	LATE,
	TAG,
	SOURCE,
	SKIP,
	CYCLE,
	FAULTS
};
enum collective {
	ALLREDUCE,
	BARRIER,
	ALLGATHER,
	ALLTOALL,
	COLLECTIVES
};

static const char *const fault_names[FAULTS] = {"healthy", "late", "tag",
						"source",  "skip", "cycle"};

static char outgoing[BYTES_MAX];
static char incoming[2][BYTES_MAX];
static uint64_t state;
static MPI_Comm world;
static int rank;
static int ranks;

/* The same in every rank. */
static struct {
	enum fault fault;
	int culprit;
	int step;   /* of the fault */
	int stride; /* to the neighbours */
	int tag;
	int size;
	int cycle;
	bool blocking;
	bool spins;
	bool duplicate;
	enum collective collectives[STEPS];
} plan;

static int draw(int bound)
{
	state = state * UINT64_C(6364136223846793005) + 1;
	return (int)((state >> 33) % (uint64_t)bound);
}

static void make_plan(void)
{
	static const int sizes[] = {8, 8, 1000, 20000, BYTES_MAX};

	draw(1);
	plan.culprit = draw(ranks);
	plan.step = 1 + draw(STEPS - 1);
	plan.stride = 1 + draw((ranks - 1) / 2);
	plan.tag = 1 + draw(1000);
	plan.size = sizes[draw(sizeof(sizes) / sizeof(*sizes))];
	plan.cycle = 2 + draw(3);
	plan.blocking = draw(2);
	plan.spins = draw(2);
	plan.duplicate = draw(2);
	for (int step = 0; step < STEPS; step++)
		plan.collectives[step] = (enum collective)draw(COLLECTIVES);
}

static int ring(int position)
{
	return (position + ranks) % ranks;
}

static void announce(void)
{
	printf("culprits %d", plan.culprit);
	for (int i = 1; plan.fault == CYCLE && i < plan.cycle; i++)
		printf(" %d", ring(plan.culprit + i));
	printf("\nwords ");
	if (plan.fault == TAG)
		printf("from rank %d, tag %d,.*from rank %d, tag %d,",
		       ring(plan.culprit - plan.stride), plan.tag + 5000,
		       ring(plan.culprit - plan.stride), plan.tag);
	if (plan.fault == SOURCE)
		printf("from rank %d, tag %d,.*from rank %d, tag %d,",
		       ring(plan.culprit - plan.stride - 1), plan.tag,
		       ring(plan.culprit - plan.stride), plan.tag);
	printf("%s\n", plan.fault == CYCLE  ? "cycle"
		       : plan.fault == SKIP ? "has not joined"
		       : plan.fault == LATE ? "kept the other"
					    : "");
	fflush(stdout);
}

static long used_microseconds(void)
{
	struct timespec now;

	clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
	return now.tv_sec * 1000000 + now.tv_nsec / 1000;
}

static void compute(long microseconds)
{
	for (long end = used_microseconds() + microseconds; used_microseconds() < end;)
		continue;
}

static void exchange(bool faulty)
{
	int left = ring(rank - plan.stride);
	int right = ring(rank + plan.stride);
	int source = faulty && plan.fault == SOURCE ? ring(left - 1) : left;
	int tag = faulty && plan.fault == TAG ? plan.tag + 5000 : plan.tag;
	MPI_Request requests[4];
	MPI_Status statuses[4];

	if (plan.blocking) {
		MPI_Sendrecv(outgoing, plan.size, MPI_BYTE, right, plan.tag, incoming[0], plan.size,
			     MPI_BYTE, source, tag, world, MPI_STATUS_IGNORE);
		MPI_Sendrecv(outgoing, plan.size, MPI_BYTE, left, plan.tag + 1, incoming[1],
			     plan.size, MPI_BYTE, MPI_ANY_SOURCE, plan.tag + 1, world,
			     MPI_STATUS_IGNORE);
		return;
	}
	MPI_Irecv(incoming[0], plan.size, MPI_BYTE, source, tag, world, &requests[0]);
	MPI_Irecv(incoming[1], plan.size, MPI_BYTE, right, MPI_ANY_TAG, world, &requests[1]);
	MPI_Isend(outgoing, plan.size, MPI_BYTE, right, plan.tag, world, &requests[2]);
	MPI_Isend(outgoing, plan.size, MPI_BYTE, left, plan.tag + 1, world, &requests[3]);
	MPI_Waitall(4, requests, statuses);
}

/* Each member receives from the next before it sends to the one before. */
static void receive_in_a_cycle(void)
{
	int place = ring(rank - plan.culprit);

	if (place >= plan.cycle)
		return;
	MPI_Recv(incoming[0], 8, MPI_BYTE, ring(plan.culprit + (place + 1) % plan.cycle), 7000,
		 world, MPI_STATUS_IGNORE);
	MPI_Send(outgoing, 8, MPI_BYTE, ring(plan.culprit + (place + plan.cycle - 1) % plan.cycle),
		 7000, world);
}

static void gather(enum collective collective)
{
	int from[RANKS_MAX] = {0};
	int to[RANKS_MAX];

	if (collective == ALLREDUCE)
		MPI_Allreduce(from, to, 4, MPI_INT, MPI_SUM, world);
	else if (collective == BARRIER)
		MPI_Barrier(world);
	else if (collective == ALLGATHER)
		MPI_Allgather(from, 1, MPI_INT, to, 1, MPI_INT, world);
	else
		MPI_Alltoall(from, 1, MPI_INT, to, 1, MPI_INT, world);
}

static void take_step(int step)
{
	bool now = step == plan.step;
	bool culprit = rank == plan.culprit;

	compute(200 + 100L * ((rank + step) % 4));
	if (now && culprit)
		warnx("reached the step of the fault");
	exchange(now && culprit);
	if (now && plan.fault == CYCLE)
		receive_in_a_cycle();
	if (culprit && plan.fault == LATE && plan.spins)
		compute(50000);
	else if (culprit && plan.fault == LATE)
		usleep(50000);
	if (!now || !culprit || plan.fault != SKIP)
		gather(plan.collectives[step]);
}

int main(int argc, char **argv)
{
	while (argc == 3 && plan.fault < FAULTS && strcmp(argv[1], fault_names[plan.fault]) != 0)
		plan.fault++;
	if (argc != 3 || plan.fault == FAULTS)
		errx(2, "usage: planted healthy|late|tag|source|skip|cycle SEED");
	state = strtoull(argv[2], NULL, 10) * UINT64_C(0x9e3779b97f4a7c15);
	MPI_Init(&argc, &argv);
	world = MPI_COMM_WORLD;
	MPI_Comm_rank(world, &rank);
	MPI_Comm_size(world, &ranks);
	if (ranks < 4 || ranks > RANKS_MAX)
		errx(2, "the job takes 4 to %d ranks", RANKS_MAX);
	make_plan();
	if (!rank)
		announce();
	if (plan.duplicate)
		MPI_Comm_dup(MPI_COMM_WORLD, &world);
	for (int step = 0; step < STEPS; step++)
		take_step(step);
	return MPI_Finalize();
}
