/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* An MPI program that checks every result. Its arguments name the parts to run. */
#include <string.h>

#include "checked.h"

int rank, ranks, left, right;
const int sizes[SIZE_COUNT] = {0, 1, 8, 200, 4096, 4097, 20000, 150001, LARGEST_SIZE};

static const struct part {
	const char *name;
	void (*run)(void);
} parts[] = {
	{"two-sided", two_sided},
	{"one-sided", one_sided},
	{"dynamic-windows", dynamic_windows},
	{"threads", threads},
	{"stream", stream},
	{"speed", speed},
	{"backlog", backlog},
	{"mixed-stream", mixed_stream},
};

void fail(const char *file, int line, const char *what)
{
	fprintf(stderr, "wrong result on rank %d, %s:%d: %s\n", rank, file, line, what);
	MPI_Abort(WORLD, 1);
	abort();
}

void *allocate(size_t size)
{
	void *memory = calloc(size + 1, 1);

	check(memory);
	return memory;
}

static uint64_t pattern_word(size_t offset, uint64_t seed)
{
	uint64_t word = ((seed + 1) * 0xd6e8feb86659fd93 + offset) * 0x9e3779b97f4a7c15;

	return word ^ word >> 32;
}

void pattern_fill(void *buffer, size_t size, uint64_t seed)
{
	size_t whole = size & ~(size_t)7;
	uint64_t word;

	for (size_t offset = 0; offset < whole; offset += 8) {
		word = pattern_word(offset, seed);
		memcpy((char *)buffer + offset, &word, 8);
	}
	word = pattern_word(whole, seed);
	memcpy((char *)buffer + whole, &word, size - whole);
}

bool pattern_holds(const void *buffer, size_t size, uint64_t seed)
{
	size_t whole = size & ~(size_t)7;
	uint64_t word;

	for (size_t offset = 0; offset < whole; offset += 8) {
		memcpy(&word, (const char *)buffer + offset, 8);
		if (word != pattern_word(offset, seed))
			return false;
	}
	word = pattern_word(whole, seed);
	return !memcmp((const char *)buffer + whole, &word, size - whole);
}

static const struct part *part_find(const char *name)
{
	for (int i = 0; i < COUNT_OF(parts); i++)
		if (!strcmp(name, parts[i].name))
			return &parts[i];
	fprintf(stderr, "there is no part '%s'\n", name);
	exit(2);
}

int main(int argc, char **argv)
{
	int wanted = MPI_THREAD_SINGLE, provided;

	for (int i = 1; i < argc; i++)
		if (part_find(argv[i])->run == threads)
			wanted = MPI_THREAD_MULTIPLE;
	setvbuf(stdout, NULL, _IOLBF, 0);
	MPI_Init_thread(NULL, NULL, wanted, &provided);
	MPI_Comm_rank(WORLD, &rank);
	MPI_Comm_size(WORLD, &ranks);
	check(provided >= wanted);
	check(ranks % 2 == 0);
	left = (rank + ranks - 1) % ranks;
	right = (rank + 1) % ranks;

	for (int i = 1; i < argc; i++) {
		part_find(argv[i])->run();
		MPI_Barrier(WORLD);
		if (!rank)
			printf("%s: correct on %d ranks\n", argv[i], ranks);
	}
	links_report();
	MPI_Finalize();
	return 0;
}
