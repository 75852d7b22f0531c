/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* How a pool's buffers travel from their writers to the callback and back. Hold its mutex. */
#pragma once

#include "trace/record_pool.h"

/* The current buffer of a writer that has none: nothing fits it. */
extern struct record_buffer record_no_buffer;

/* Gives the writer a current buffer that "bytes" fit, or returns why not. */
int record_queue_exchange(struct fi_weft_pool *pool, struct record_writer *writer, size_t bytes,
			  enum fi_weft_pool_policy policy);
/* Queues what the buffer holds, and leaves it with its writer. */
void record_queue_add(struct fi_weft_pool *pool, struct record_buffer *buffer);
void record_queue_add_all(struct fi_weft_pool *pool);
/* Waits until the callback has returned from everything that is queued now. */
int record_queue_wait(struct fi_weft_pool *pool);
/* The pool's thread, until the pool is stopped. */
void record_queue_deliver(struct fi_weft_pool *pool);
