/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* The life of a pool and of its writers, and the calls that write. */
#include "trace/record_pool.h"

#include <rdma/fi_errno.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/log.h"
#include "base/thread.h"
#include "trace/record_queue.h"

#define DEFAULT_BUFFER_COUNT 4
#define BUFFER_SIZE_MAX GIB

/* Taken before a pool's mutex. */
static pthread_mutex_t pools_mutex = PTHREAD_MUTEX_INITIALIZER;
static struct list pools = LIST_INITIALIZER(pools);
static unsigned int generation;
static __thread struct fi_weft_pool *served_pool;

/* A child has neither the pools' threads nor any right to their records. */
static void disown_in_child(void)
{
	pthread_mutex_init(&pools_mutex, NULL);
	list_init(&pools);
	generation++;
	served_pool = NULL;
}

static void register_fork_handlers(void)
{
	pthread_atfork(NULL, NULL, disown_in_child);
}

static bool is_inherited(const struct fi_weft_pool *pool)
{
	return pool->generation != generation;
}

/* The writer's pool may have closed just now, so the pointer is only compared. */
static void orphan_writer(void *exiting)
{
	uint32_t thread = (uint32_t)gettid();

	pthread_mutex_lock(&pools_mutex);
	list_for_each (&pools, struct fi_weft_pool, pool, node) {
		pthread_mutex_lock(&pool->mutex);
		list_for_each (&pool->writers, struct record_writer, writer, node)
			if (writer == exiting && writer->thread == thread)
				writer->thread = 0;
		pthread_mutex_unlock(&pool->mutex);
	}
	pthread_mutex_unlock(&pools_mutex);
}

static struct record_writer *find_free_writer(struct fi_weft_pool *pool)
{
	list_for_each (&pool->writers, struct record_writer, writer, node)
		if (!writer->thread)
			return writer;

	struct record_writer *writer = aligned_alloc(CACHE_LINE, sizeof(*writer));

	if (writer) {
		*writer = (struct record_writer){.current = &record_no_buffer};
		list_init(&writer->spares);
		list_append(&pool->writers, &writer->node);
	}
	return writer;
}

static int attach_writer(struct fi_weft_pool *pool, struct record_writer **attached)
{
	if (served_pool && (served_pool == pool || !pool->open_to_callbacks))
		return -EDEADLK;
	pthread_mutex_lock(&pool->mutex);

	struct record_writer *writer = find_free_writer(pool);
	int error = pool->stopped ? -FI_EOPBADSTATE : 0;

	if (!error && (!writer || pthread_setspecific(pool->key, writer)))
		error = -FI_ENOMEM;
	if (!error) {
		writer->thread = (uint32_t)gettid();
		*attached = writer;
	}
	pthread_mutex_unlock(&pool->mutex);
	return error;
}

static NOINLINE int make_room(struct fi_weft_pool *pool, struct record_writer *writer, size_t bytes,
			      enum fi_weft_pool_policy policy, struct record_buffer **buffer)
{
	int error = writer ? 0 : attach_writer(pool, &writer);

	if (error)
		return error;
	if (policy == FI_WEFT_POOL_DROP && load_relaxed(&writer->exhausted)) {
		error = -FI_EAGAIN;
	} else {
		pthread_mutex_lock(&pool->mutex);
		error = record_queue_exchange(pool, writer, bytes, policy);
		pthread_mutex_unlock(&pool->mutex);
	}
	if (error)
		add_unshared(&writer->lost, 1);
	else
		*buffer = writer->current;
	return error;
}

/* Finds the calling thread a buffer that "bytes" fit. */
ALWAYS_INLINE int reserve(struct fi_weft_pool *pool, size_t bytes, enum fi_weft_pool_policy policy,
			  struct record_buffer **buffer)
{
	if (unlikely(is_inherited(pool)))
		return -FI_EOPBADSTATE;

	/* Only once: unloading deletes the key at any moment. */
	struct record_writer *writer = record_pool_writer(pool);

	if (unlikely(!writer || !record_buffer_fits(writer->current, bytes)))
		return make_room(pool, writer, bytes, policy, buffer);
	*buffer = writer->current;
	return 0;
}

int record_pool_write_run(struct fi_weft_pool *pool, const void *records, size_t bytes)
{
	struct record_buffer *buffer;
	int error = reserve(pool, bytes, pool->attr.policy, &buffer);

	if (unlikely(error))
		return error;
	memcpy(record_buffer_end(buffer), records, bytes);
	record_buffer_commit(buffer, bytes);
	return 0;
}

int record_pool_write(struct fi_weft_pool *pool, const void *record)
{
	if (unlikely(!pool || !record))
		return log_error(-FI_EINVAL, "a write needs a pool and a record");
	return record_pool_write_run(pool, record, pool->attr.record_size);
}

int record_pool_write_payload(struct fi_weft_pool *pool, const void *record, const void *payload,
			      size_t length)
{
	if (!pool || !record || (length && !payload))
		return log_error(-FI_EINVAL, "a write needs a pool, a record and its payload");

	size_t size = pool->attr.record_size;

	if (size < sizeof(payload) || pool->attr.pointer_offset > size - sizeof(payload))
		return log_error(-FI_EINVAL,
				 "a pointer at offset %zu does not fit %zu-byte records",
				 pool->attr.pointer_offset, size);

	bool copied = length <= pool->attr.buffer_size - size;
	struct record_buffer *buffer;
	int error = copied ? reserve(pool, size + length, pool->attr.policy, &buffer)
			   : reserve(pool, size, FI_WEFT_POOL_BLOCK, &buffer);

	if (error)
		return error;
	if (copied && length) {
		buffer->payloads -= length;
		store_relaxed(&buffer->room, buffer->payloads);
		payload = memcpy(buffer->bytes + buffer->payloads, payload, length);
	}

	char *slot = memcpy(record_buffer_end(buffer), record, size);

	memcpy(slot + pool->attr.pointer_offset, &payload, sizeof(payload));
	record_buffer_commit(buffer, size);
	if (copied)
		return 0;
	pthread_mutex_lock(&pool->mutex);
	record_queue_add(pool, buffer);
	error = record_queue_wait(pool);
	pthread_mutex_unlock(&pool->mutex);
	return error;
}

bool record_pool_in_callback(void)
{
	return served_pool;
}

int record_pool_flush(struct fi_weft_pool *pool)
{
	if (!pool)
		return log_error(-FI_EINVAL, "the pool is NULL");
	if (is_inherited(pool))
		return -FI_EOPBADSTATE;
	if (served_pool)
		return -EDEADLK;
	pthread_mutex_lock(&pool->mutex);
	record_queue_add_all(pool);

	int error = record_queue_wait(pool);

	pthread_mutex_unlock(&pool->mutex);
	return error;
}

uint64_t record_pool_lost(struct fi_weft_pool *pool)
{
	uint64_t lost = 0;

	if (!pool || is_inherited(pool))
		return 0;
	pthread_mutex_lock(&pool->mutex);
	list_for_each (&pool->writers, struct record_writer, writer, node)
		lost += load_relaxed(&writer->lost);
	pthread_mutex_unlock(&pool->mutex);
	return lost;
}

static void *serve(void *argument)
{
	served_pool = argument;
	thread_mark_ours();
	pthread_mutex_lock(&served_pool->mutex);
	record_queue_deliver(served_pool);
	pthread_mutex_unlock(&served_pool->mutex);
	return NULL;
}

static int check_attributes(const struct fi_weft_pool_attr *attr)
{
	if (!attr->callback)
		return log_error(-FI_EINVAL, "a pool needs a callback");
	if (!attr->record_size || attr->record_size > attr->buffer_size ||
	    attr->buffer_size > BUFFER_SIZE_MAX)
		return log_error(-FI_EINVAL,
				 "record_size is %zu and buffer_size %zu; a buffer must hold a "
				 "record of at least 1 byte, and at most %zu bytes",
				 attr->record_size, attr->buffer_size, BUFFER_SIZE_MAX);
	if (attr->buffer_count == 1)
		return log_error(-FI_EINVAL, "buffer_count is 1; a thread needs at least 2");
	if ((unsigned int)attr->policy > FI_WEFT_POOL_OVERWRITE)
		return log_error(-FI_EINVAL, "%d is not a pool policy", (int)attr->policy);
	return 0;
}

static int start(struct fi_weft_pool *pool)
{
	pthread_condattr_t monotonic;

	pthread_mutex_init(&pool->mutex, NULL);
	pthread_condattr_init(&monotonic);
	pthread_condattr_setclock(&monotonic, CLOCK_MONOTONIC);
	pthread_cond_init(&pool->work, &monotonic);
	pthread_cond_init(&pool->progress, NULL);
	list_init(&pool->writers);
	list_init(&pool->queue);
	if (pthread_key_create(&pool->key, orphan_writer))
		return log_error(-FI_EAGAIN, "no thread-specific key is left; close some pools");

	int error = thread_start(&pool->thread, "weft-records", serve, pool);

	if (error)
		pthread_key_delete(pool->key);
	return error;
}

int record_pool_open(const struct fi_weft_pool_attr *attr, struct fi_weft_pool **opened)
{
	static pthread_once_t once = PTHREAD_ONCE_INIT;

	if (!attr || !opened)
		return log_error(-FI_EINVAL, "opening a pool needs attributes and a result");

	int error = check_attributes(attr);

	if (error)
		return error;
	pthread_once(&once, register_fork_handlers);

	struct fi_weft_pool *pool = aligned_alloc(CACHE_LINE, sizeof(*pool));

	if (!pool)
		return log_error(-FI_ENOMEM, "out of memory for a record pool");
	*pool = (struct fi_weft_pool){.attr = *attr, .generation = generation};
	if (!attr->buffer_count)
		pool->attr.buffer_count = DEFAULT_BUFFER_COUNT;
	error = start(pool);
	if (error) {
		free(pool);
		return error;
	}
	pthread_mutex_lock(&pools_mutex);
	list_append(&pools, &pool->node);
	pthread_mutex_unlock(&pools_mutex);
	*opened = pool;
	return 0;
}

/* Stops the given pool, or else any. Returns whether one was running. */
static bool stop(struct fi_weft_pool *pool)
{
	pthread_mutex_lock(&pools_mutex);
	if (!pool && !list_empty(&pools))
		pool = list_first(&pools, struct fi_weft_pool, node);

	bool running = pool && !list_empty(&pool->node);

	if (running)
		list_detach(&pool->node);
	pthread_mutex_unlock(&pools_mutex);
	if (!running)
		return false;
	pthread_mutex_lock(&pool->mutex);
	pool->stopped = true;
	pthread_cond_signal(&pool->work);
	pthread_cond_broadcast(&pool->progress);
	pthread_mutex_unlock(&pool->mutex);
	/* A callback that calls exit() unloads the provider from the pool's own thread. */
	if (pool != served_pool)
		pthread_join(pool->thread, NULL);
	pthread_key_delete(pool->key);
	return true;
}

void record_pool_stop_all(void)
{
	while (stop(NULL))
		continue;
}

int record_pool_close(struct fi_weft_pool *pool)
{
	int error = record_pool_flush(pool);

	if (error == -FI_EINVAL || error == -EDEADLK)
		return error;
	/* Its lists may have been caught in the middle of a change. */
	if (is_inherited(pool))
		return 0;
	stop(pool);
	list_for_each_safe (&pool->queue, struct record_buffer, buffer, node)
		if (buffer != buffer->writer->current)
			free(buffer);
	list_for_each_safe (&pool->writers, struct record_writer, writer, node) {
		list_for_each_safe (&writer->spares, struct record_buffer, buffer, node)
			free(buffer);
		if (writer->current != &record_no_buffer)
			free(writer->current);
		free(writer);
	}
	free(pool);
	return 0;
}
