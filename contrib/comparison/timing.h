/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* What the programs for MPI and for OpenSHMEM share. Their arguments are MILLISECONDS NAME.... */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

static inline double now(void)
{
	struct timespec time;

	clock_gettime(CLOCK_MONOTONIC, &time);
	return (double)time.tv_sec + (double)time.tv_nsec / 1e9;
}

static inline void check(const uint8_t *bytes, size_t length, uint8_t expected)
{
	if (length && (bytes[0] != expected || memcmp(bytes, bytes + 1, length - 1) != 0)) {
		(void)fprintf(stderr, "%zu bytes have arrived with the wrong contents\n", length);
		abort();
	}
}

/*
 * Doubles the steps until two batches in a row take long enough, since one may only have met a
 * pause of the machine. The batches before the last are its warm-up.
 */
struct batches {
	long steps;
	double least;
	bool filled;
};

static inline bool is_last_batch(struct batches *batches, double seconds)
{
	bool filled_before = batches->filled;

	batches->filled = seconds >= batches->least;
	if (!batches->filled)
		batches->steps *= 2;
	return batches->filled && filled_before;
}

static inline bool is_named(const char *name, int count, char **arguments)
{
	for (int i = 2; i < count; i++)
		if (!strcmp(arguments[i], name))
			return true;
	return false;
}

/* As "weft bench --json" would. */
static inline void report(const char *name, int bytes, double seconds)
{
	(void)printf("{\"test\":\"%s\",\"bytes\":%d,\"regions\":null,\"microseconds\":%f}\n", name,
		     bytes, seconds * 1e6);
	(void)fflush(stdout);
}
