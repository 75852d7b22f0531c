/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Passes the events in one pool to every subscriber. */
#include "trace/subscribers.h"

#include <rdma/fi_errno.h>

#include "base/log.h"
#include "trace/record_pool.h"

#define SUBSCRIBERS_MAX 16
#define BUFFER_SIZE (64 * KIB)
#define BUFFER_COUNT 256
#define FLUSH_MILLISECONDS 100

struct subscriber {
	fi_weft_subscriber *callback;
	void *argument;
};

/* Held during the callbacks, so that none runs after its removal. */
static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
static struct subscriber subscribers[SUBSCRIBERS_MAX];
static _Atomic size_t subscriber_count;
static _Atomic(struct fi_weft_pool *) pool;

static void deliver(const void *events, size_t count, void *unused)
{
	pthread_mutex_lock(&mutex);
	for (size_t i = 0; i < subscriber_count; i++)
		subscribers[i].callback(events, count, subscribers[i].argument);
	pthread_mutex_unlock(&mutex);
}

static int open_pool(void)
{
	struct fi_weft_pool_attr attr = {.record_size = sizeof(struct fi_weft_event),
					 .buffer_size = BUFFER_SIZE,
					 .buffer_count = BUFFER_COUNT,
					 .pointer_offset = offsetof(struct fi_weft_event, text),
					 .policy = FI_WEFT_POOL_DROP,
					 .flush_milliseconds = FLUSH_MILLISECONDS,
					 .callback = deliver};
	struct fi_weft_pool *opened;
	int error = record_pool_open(&attr, &opened);

	if (error)
		return error;
	opened->open_to_callbacks = true;
	pool = opened;
	return 0;
}

int subscribers_flush(void)
{
	if (record_pool_in_callback())
		return -EDEADLK;
	return pool ? record_pool_flush(pool) : 0;
}

int subscribers_add(fi_weft_subscriber *callback, void *argument)
{
	if (!callback)
		return log_error(-FI_EINVAL, "a subscription needs a callback");

	/* Earlier events are not the newcomer's. */
	int error = subscribers_flush();

	if (error)
		return error;
	pthread_mutex_lock(&mutex);
	if (subscriber_count == SUBSCRIBERS_MAX)
		error = log_error(-FI_ENOSPC, "there are %d subscribers already", SUBSCRIBERS_MAX);
	else if (!pool)
		error = open_pool();
	if (!error)
		subscribers[subscriber_count++] = (struct subscriber){callback, argument};
	pthread_mutex_unlock(&mutex);
	return error;
}

int subscribers_remove(fi_weft_subscriber *callback, void *argument)
{
	int error = subscribers_flush();

	if (error)
		return error;
	error = -FI_ENOENT;
	pthread_mutex_lock(&mutex);
	for (size_t i = 0; error && i < subscriber_count; i++)
		if (subscribers[i].callback == callback && subscribers[i].argument == argument) {
			subscribers[i] = subscribers[--subscriber_count];
			error = 0;
		}
	pthread_mutex_unlock(&mutex);
	return error;
}

bool subscribers_exist(void)
{
	return subscriber_count;
}

void subscribers_write(const struct fi_weft_event *event, const char *text)
{
	if (text)
		record_pool_write_payload(pool, event, text, event->size + 1);
	else
		record_pool_write(pool, event);
}

uint64_t subscribers_lost(void)
{
	return record_pool_lost(pool);
}

void subscribers_close(void)
{
	if (pool)
		record_pool_close(pool);
	pool = NULL;
	subscriber_count = 0;
}

void subscribers_disown_in_child(void)
{
	pthread_mutex_init(&mutex, NULL);
	pool = NULL;
	subscriber_count = 0;
}
