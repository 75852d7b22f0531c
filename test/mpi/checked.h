/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* What the parts of the checked MPI program share. Each part runs on any even number of ranks. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>

#include <mpi.h>

#define WORLD MPI_COMM_WORLD
#define COUNT_OF(array) ((int)(sizeof(array) / sizeof((array)[0])))

/* This rank, how many there are, and its neighbours in a ring. */
extern int rank, ranks, left, right;

/* One size for each way in which a message travels, ascending. */
#define SIZE_COUNT 9
#define LARGEST_SIZE ((1 << 20) + 13)
extern const int sizes[SIZE_COUNT];

#define check(condition) ((condition) ? (void)0 : fail(__FILE__, __LINE__, #condition))
_Noreturn void fail(const char *file, int line, const char *what);

/* Zeroed. */
void *allocate(size_t size);
/* Patterns differ between seeds and don't repeat, so that misplaced bytes show. */
void pattern_fill(void *buffer, size_t size, uint64_t seed);
bool pattern_holds(const void *buffer, size_t size, uint64_t seed);

static inline uint64_t seed_of(int sender, int number)
{
	return (uint64_t)sender << 32 | (uint32_t)number;
}

void two_sided(void);
void one_sided(void);
void dynamic_windows(void);
void threads(void);
void stream(void);
void mixed_stream(void);
void backlog(void);
void speed(void);
/* Prints, from the provider's statistics, what all ranks have sent on each link. */
void links_report(void);
