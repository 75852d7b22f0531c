/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * Fixed-size records from any thread, delivered in runs to a callback on the pool's own thread.
 *
 * Each writing thread fills a buffer of its own, records from the front and payloads from the
 * back, and takes the pool's mutex only to exchange it. A flush does not take buffers away: it
 * delivers the part that their writers have published.
 */
#pragma once

#include <pthread.h>
#include <rdma/fi_ext_weft.h>

#include "base/list.h"

struct record_buffer {
	_Atomic size_t used;
	_Atomic size_t room; /* "payloads", or 0 to send the writer down the slow path */
	size_t payloads;     /* where they begin */

	/* Under the pool's mutex. */
	_Alignas(CACHE_LINE) size_t delivered;
	uint64_t ticket; /* its place in the queue */
	bool queued;
	struct record_writer *writer;
	struct list node; /* in the queue, or among its writer's spares */

	_Alignas(CACHE_LINE) char bytes[];
};

/* Outlives its thread, with what it holds, and passes to the next thread that needs one. */
struct record_writer {
	_Alignas(CACHE_LINE) struct record_buffer *current;
	uint32_t thread; /* the kernel's id; 0 once the thread has exited */
	atomic_bool exhausted;
	_Atomic uint64_t lost;
	size_t buffer_count;
	struct list spares;
	struct list node;
};

struct fi_weft_pool {
	struct fi_weft_pool_attr attr;
	pthread_key_t key;
	unsigned int generation; /* of the process that opened it */
	bool open_to_callbacks;	 /* of other pools: its own callback never waits for them */

	_Alignas(CACHE_LINE) pthread_mutex_t mutex;
	pthread_cond_t work;
	pthread_cond_t progress;
	struct list writers;
	struct list queue;
	struct record_buffer *delivering;
	uint64_t delivering_ticket;
	uint64_t tickets;
	bool stopped;
	pthread_t thread;
	struct list node;
};

/* These are fi_weft_pool_ops. */
int record_pool_open(const struct fi_weft_pool_attr *attr, struct fi_weft_pool **opened);
int record_pool_close(struct fi_weft_pool *pool);
int record_pool_write(struct fi_weft_pool *pool, const void *record);
int record_pool_write_payload(struct fi_weft_pool *pool, const void *record, const void *payload,
			      size_t length);
int record_pool_flush(struct fi_weft_pool *pool);
uint64_t record_pool_lost(struct fi_weft_pool *pool);

/* Writes several records that stay together, and fit a buffer. */
int record_pool_write_run(struct fi_weft_pool *pool, const void *records, size_t bytes);
/* Ends every pool's thread and delivers nothing more. The pools can still be closed. */
void record_pool_stop_all(void);
bool record_pool_in_callback(void);

/* NULL before the thread's first write. */
ALWAYS_INLINE struct record_writer *record_pool_writer(struct fi_weft_pool *pool)
{
	return pthread_getspecific(pool->key);
}

ALWAYS_INLINE bool record_buffer_fits(struct record_buffer *buffer, size_t bytes)
{
	return load_relaxed(&buffer->used) + bytes <= load_relaxed(&buffer->room);
}

ALWAYS_INLINE void *record_buffer_end(struct record_buffer *buffer)
{
	return buffer->bytes + load_relaxed(&buffer->used);
}

/* Publishes what was written at record_buffer_end(). */
ALWAYS_INLINE void record_buffer_commit(struct record_buffer *buffer, size_t bytes)
{
	store_release(&buffer->used, load_relaxed(&buffer->used) + bytes);
}
