/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Hands buffers over, applies the policy for a writer that has none left, and runs the callback. */
#include "trace/record_queue.h"

#include <rdma/fi_errno.h>
#include <stdlib.h>

#include "base/clock.h"

struct record_buffer record_no_buffer;

static size_t undelivered(struct record_buffer *buffer)
{
	/* Pairs with record_buffer_commit(). */
	return load_acquire(&buffer->used) - buffer->delivered;
}

static bool is_idle(const struct fi_weft_pool *pool, const struct record_buffer *buffer)
{
	return !buffer->queued && buffer != pool->delivering;
}

static void make_spare(struct record_buffer *buffer)
{
	list_prepend(&buffer->writer->spares, &buffer->node);
	store_relaxed(&buffer->writer->exhausted, false);
}

static struct record_buffer *unqueue(struct record_buffer *buffer)
{
	list_remove(&buffer->node);
	buffer->queued = false;
	return buffer;
}

void record_queue_add(struct fi_weft_pool *pool, struct record_buffer *buffer)
{
	if (buffer->queued || !undelivered(buffer))
		return;
	buffer->queued = true;
	buffer->ticket = ++pool->tickets;
	list_append(&pool->queue, &buffer->node);
	pthread_cond_signal(&pool->work);
}

void record_queue_add_all(struct fi_weft_pool *pool)
{
	list_for_each (&pool->writers, struct record_writer, writer, node)
		record_queue_add(pool, writer->current);
}

static struct record_buffer *take_spare(struct fi_weft_pool *pool, struct record_writer *writer)
{
	struct record_buffer *buffer;

	if (!list_empty(&writer->spares)) {
		buffer = list_first(&writer->spares, struct record_buffer, node);
		list_remove(&buffer->node);
		return buffer;
	}
	if (writer->buffer_count == pool->attr.buffer_count)
		return NULL;
	buffer = aligned_alloc(CACHE_LINE,
			       align_up(sizeof(*buffer) + pool->attr.buffer_size, CACHE_LINE));
	if (buffer) {
		*buffer = (struct record_buffer){.writer = writer};
		writer->buffer_count++;
	}
	return buffer;
}

static struct record_buffer *take_oldest(struct fi_weft_pool *pool, struct record_writer *writer)
{
	list_for_each (&pool->queue, struct record_buffer, buffer, node)
		if (buffer->writer == writer && buffer != pool->delivering) {
			add_unshared(&writer->lost, undelivered(buffer) / pool->attr.record_size);
			return unqueue(buffer);
		}
	return NULL;
}

static void start_buffer(struct fi_weft_pool *pool, struct record_buffer *buffer)
{
	store_relaxed(&buffer->used, 0);
	buffer->delivered = 0;
	buffer->payloads = pool->attr.buffer_size;
	store_relaxed(&buffer->room, buffer->payloads);
	buffer->writer->current = buffer;
}

/* Returns whether the current buffer will do after all, once a flush is out of the way. */
static bool keep_or_hand_over(struct fi_weft_pool *pool, struct record_buffer *buffer, size_t bytes)
{
	if (buffer == &record_no_buffer)
		return false;
	if (is_idle(pool, buffer) && !undelivered(buffer))
		start_buffer(pool, buffer);
	store_relaxed(&buffer->room, buffer->payloads);
	if (record_buffer_fits(buffer, bytes))
		return true;
	record_queue_add(pool, buffer);
	buffer->writer->current = &record_no_buffer;
	return false;
}

int record_queue_exchange(struct fi_weft_pool *pool, struct record_writer *writer, size_t bytes,
			  enum fi_weft_pool_policy policy)
{
	if (keep_or_hand_over(pool, writer->current, bytes))
		return 0;
	while (!pool->stopped) {
		struct record_buffer *buffer = take_spare(pool, writer);

		if (!buffer && policy == FI_WEFT_POOL_OVERWRITE)
			buffer = take_oldest(pool, writer);
		if (buffer) {
			start_buffer(pool, buffer);
			return 0;
		}
		if (!writer->buffer_count)
			return -FI_ENOMEM;
		if (policy == FI_WEFT_POOL_DROP) {
			store_relaxed(&writer->exhausted, true);
			return -FI_EAGAIN;
		}
		pthread_cond_wait(&pool->progress, &pool->mutex);
	}
	return -FI_EOPBADSTATE;
}

static uint64_t oldest_ticket(const struct fi_weft_pool *pool)
{
	if (pool->delivering)
		return pool->delivering_ticket;
	if (list_empty(&pool->queue))
		return UINT64_MAX;
	return list_first(&pool->queue, struct record_buffer, node)->ticket;
}

int record_queue_wait(struct fi_weft_pool *pool)
{
	uint64_t last = pool->tickets;

	while (oldest_ticket(pool) <= last) {
		if (pool->stopped)
			return -FI_EOPBADSTATE;
		pthread_cond_wait(&pool->progress, &pool->mutex);
	}
	return 0;
}

static void deliver_first(struct fi_weft_pool *pool)
{
	struct record_buffer *buffer =
		unqueue(list_first(&pool->queue, struct record_buffer, node));
	const char *run = buffer->bytes + buffer->delivered;
	size_t length = undelivered(buffer);

	buffer->delivered += length;
	pool->delivering = buffer;
	pool->delivering_ticket = buffer->ticket;
	pthread_mutex_unlock(&pool->mutex);
	pool->attr.callback(run, length / pool->attr.record_size, pool->attr.argument);
	pthread_mutex_lock(&pool->mutex);
	pool->delivering = NULL;
	if (buffer == buffer->writer->current)
		/* Its writer starts it anew, so that the run after a flush is a full one. */
		store_relaxed(&buffer->room, 0);
	else if (!buffer->queued)
		make_spare(buffer);
	pthread_cond_broadcast(&pool->progress);
}

void record_queue_deliver(struct fi_weft_pool *pool)
{
	uint64_t interval = pool->attr.flush_milliseconds * MILLISECOND;
	uint64_t next_flush = clock_now() + interval;

	while (!pool->stopped) {
		if (interval && clock_now() >= next_flush) {
			record_queue_add_all(pool);
			next_flush = clock_now() + interval;
		}

		struct timespec until = clock_timespec(next_flush);

		if (!list_empty(&pool->queue))
			deliver_first(pool);
		else if (interval)
			pthread_cond_timedwait(&pool->work, &pool->mutex, &until);
		else
			pthread_cond_wait(&pool->work, &pool->mutex);
	}
}
