/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* A pool's callback that checks what it is given, and that a test can hold up. */
#pragma once

#include <rdma/fi_errno.h>

#include "trace/record_pool.h"
#include "unit.h"

#define WRITERS_MAX 64
#define RECORDS_KEPT 64

struct record {
	uint32_t writer;
	uint32_t number;
	const char *payload;
};

struct sink {
	struct fi_weft_pool *pool;
	atomic_bool held; /* the callback does not return while this is set */
	atomic_bool inside;
	atomic_size_t calls;
	atomic_size_t records;
	atomic_size_t faults; /* empty runs, calls at once, and records out of order */
	unsigned int delay_microseconds;
	void (*inspect)(struct sink *sink, const struct record *records, size_t count);
	uint32_t next[WRITERS_MAX];
	uint32_t numbers[RECORDS_KEPT]; /* of the first records */
};

/* Fills in the sizes from "capacity", in records, and the callback. */
void sink_open(struct sink *sink, size_t capacity, struct fi_weft_pool_attr attr);
/* Closes the pool, and fails the test after a fault. */
void sink_close(struct sink *sink);

/* Writes records with consecutive numbers, and returns how many writes succeeded. */
size_t write_records(struct sink *sink, uint32_t writer, uint32_t first, size_t count);

struct writer {
	struct sink *sink;
	uint32_t id;
	size_t count;
	atomic_size_t written;
	pthread_t thread;
};

void writer_start(struct writer *writer, struct sink *sink, uint32_t id, size_t count);
/* Returns how many writes succeeded. */
size_t writer_join(struct writer *writer);
