/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Puts, gets and atomics, under each of MPI's ways to synchronise them. */
#include "checked.h"

#define TURNS 10
#define ACCUMULATED 1000

/* The words of a window of int64_t. */
enum {
	TICKET,
	OWNER,
	GUARDED,
	SUMS,
	WORDS = SUMS + ACCUMULATED
};

static void fenced_transfers(MPI_Win window, char *memory)
{
	char *buffer = allocate(LARGEST_SIZE);

	for (int i = 1; i < SIZE_COUNT; i++) {
		int size = sizes[i], offset = size < LARGEST_SIZE ? i : 0;

		pattern_fill(buffer, size, seed_of(rank, i));
		MPI_Win_fence(0, window);
		MPI_Put(buffer, size, MPI_BYTE, right, offset, size, MPI_BYTE, window);
		MPI_Win_fence(0, window);
		check(pattern_holds(memory + offset, size, seed_of(left, i)));

		pattern_fill(memory + offset, size, seed_of(rank, -i));
		MPI_Win_fence(0, window);
		MPI_Get(buffer, size, MPI_BYTE, left, offset, size, MPI_BYTE, window);
		MPI_Win_fence(i == SIZE_COUNT - 1 ? MPI_MODE_NOSUCCEED : 0, window);
		check(pattern_holds(buffer, size, seed_of(left, -i)));
	}
	free(buffer);
}

static void put_between_neighbours(MPI_Win window, char *memory)
{
	MPI_Group everyone, origin, target;
	char buffer[1000];

	MPI_Comm_group(WORLD, &everyone);
	MPI_Group_incl(everyone, 1, &left, &origin);
	MPI_Group_incl(everyone, 1, &right, &target);
	pattern_fill(buffer, sizeof(buffer), rank);
	MPI_Win_post(origin, 0, window);
	MPI_Win_start(target, 0, window);
	MPI_Put(buffer, sizeof(buffer), MPI_BYTE, right, 0, sizeof(buffer), MPI_BYTE, window);
	MPI_Win_complete(window);
	MPI_Win_wait(window);
	check(pattern_holds(memory, sizeof(buffer), left));
	MPI_Group_free(&everyone);
	MPI_Group_free(&origin);
	MPI_Group_free(&target);
}

static int64_t word_get(MPI_Win window, int word)
{
	int64_t value;

	MPI_Get(&value, 1, MPI_INT64_T, 0, word, 1, MPI_INT64_T, window);
	MPI_Win_flush(0, window);
	return value;
}

static void each_ticket_is_drawn_once(MPI_Win window)
{
	int *drawn = allocate(sizeof(int) * TURNS * ranks);

	for (int i = 0; i < TURNS; i++) {
		int64_t one = 1, ticket;

		MPI_Fetch_and_op(&one, &ticket, MPI_INT64_T, 0, TICKET, MPI_SUM, window);
		MPI_Win_flush(0, window);
		check(ticket >= 0 && ticket < TURNS * ranks);
		drawn[ticket]++;
	}
	MPI_Allreduce(MPI_IN_PLACE, drawn, TURNS * ranks, MPI_INT, MPI_SUM, WORLD);
	for (int i = 0; i < TURNS * ranks; i++)
		check(drawn[i] == 1);
	free(drawn);
}

/* Rank 0 only watches: Open MPI 4.1 crashes when a rank swaps in its own window. */
static void one_rank_wins_the_swap(MPI_Win window)
{
	int64_t mine = rank, nobody = 0, before;
	int wins = 0;

	for (int i = 0; rank && i < 2; i++) {
		MPI_Compare_and_swap(&mine, &nobody, &before, MPI_INT64_T, 0, OWNER, window);
		MPI_Win_flush(0, window);
		wins += !before;
		check(word_get(window, OWNER) == (before ? before : mine));
	}
	MPI_Allreduce(MPI_IN_PLACE, &wins, 1, MPI_INT, MPI_SUM, WORLD);
	check(wins == 1);
}

static void sums_accumulate(MPI_Win window)
{
	int64_t values[ACCUMULATED];

	for (int i = 0; i < ACCUMULATED; i++)
		values[i] = i + rank;
	MPI_Accumulate(values, ACCUMULATED, MPI_INT64_T, 0, SUMS, ACCUMULATED, MPI_INT64_T, MPI_SUM,
		       window);
	MPI_Win_flush(0, window);
	MPI_Barrier(WORLD);
	MPI_Get_accumulate(NULL, 0, MPI_INT64_T, values, ACCUMULATED, MPI_INT64_T, 0, SUMS,
			   ACCUMULATED, MPI_INT64_T, MPI_NO_OP, window);
	MPI_Win_flush(0, window);
	for (int i = 0; i < ACCUMULATED; i++)
		check(values[i] == i * ranks + ranks * (ranks - 1) / 2);
}

static void exclusive_locks_exclude(MPI_Win window)
{
	for (int i = 0; i < 3; i++) {
		MPI_Win_lock(MPI_LOCK_EXCLUSIVE, 0, 0, window);

		int64_t value = word_get(window, GUARDED) + 1;

		MPI_Put(&value, 1, MPI_INT64_T, 0, GUARDED, 1, MPI_INT64_T, window);
		MPI_Win_unlock(0, window);
	}
	MPI_Barrier(WORLD);
	MPI_Win_lock(MPI_LOCK_SHARED, 0, 0, window);
	check(word_get(window, GUARDED) == 3 * ranks);
	MPI_Win_unlock(0, window);
}

void one_sided(void)
{
	char *memory = allocate(LARGEST_SIZE);
	int64_t *words = allocate(sizeof(int64_t) * WORDS);
	MPI_Win window;

	MPI_Win_create(memory, LARGEST_SIZE, 1, MPI_INFO_NULL, WORLD, &window);
	fenced_transfers(window, memory);
	put_between_neighbours(window, memory);
	MPI_Win_free(&window);
	free(memory);

	MPI_Win_allocate(LARGEST_SIZE, 1, MPI_INFO_NULL, WORLD, &memory, &window);
	put_between_neighbours(window, memory);
	MPI_Win_free(&window);

	MPI_Win_create(words, sizeof(int64_t) * WORDS, sizeof(int64_t), MPI_INFO_NULL, WORLD,
		       &window);
	MPI_Win_lock_all(0, window);
	each_ticket_is_drawn_once(window);
	one_rank_wins_the_swap(window);
	sums_accumulate(window);
	MPI_Win_unlock_all(window);
	MPI_Barrier(WORLD);
	exclusive_locks_exclude(window);
	MPI_Win_free(&window);
	free(words);
}

/* A part of its own, since Open MPI 4.1 hangs in such a window when it spans hosts. */
void dynamic_windows(void)
{
	MPI_Win window;

	MPI_Win_create_dynamic(MPI_INFO_NULL, WORLD, &window);
	for (int i = 1; i < SIZE_COUNT; i += 3) {
		char *memory = allocate(sizes[i]), *buffer = allocate(sizes[i]);
		MPI_Aint mine, theirs;

		MPI_Win_attach(window, memory, sizes[i]);
		MPI_Get_address(memory, &mine);
		MPI_Sendrecv(&mine, 1, MPI_AINT, left, 0, &theirs, 1, MPI_AINT, right, 0, WORLD,
			     MPI_STATUS_IGNORE);
		pattern_fill(buffer, sizes[i], seed_of(rank, i));
		MPI_Win_lock(MPI_LOCK_SHARED, right, 0, window);
		MPI_Put(buffer, sizes[i], MPI_BYTE, right, theirs, sizes[i], MPI_BYTE, window);
		MPI_Win_unlock(right, window);
		MPI_Barrier(WORLD);
		check(pattern_holds(memory, sizes[i], seed_of(left, i)));
		MPI_Win_detach(window, memory);
		free(memory);
		free(buffer);
	}
	MPI_Win_free(&window);
}
