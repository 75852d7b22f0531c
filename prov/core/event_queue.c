/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* A list of events under a mutex. */
#include "core/event_queue.h"

#include <stdlib.h>

#include "base/log.h"

int event_queue_open(struct event_queue *queue, bool descriptor, struct waker *set)
{
	*queue = (struct event_queue){.mutex = PTHREAD_MUTEX_INITIALIZER,
				      .accepting = PTHREAD_MUTEX_INITIALIZER};
	list_init(&queue->events);
	return waker_open(&queue->waker, descriptor, set);
}

void event_queue_close(struct event_queue *queue)
{
	list_for_each_safe (&queue->events, struct event, event, node)
		free(event);
	waker_close(&queue->waker);
	pthread_mutex_destroy(&queue->accepting);
	pthread_mutex_destroy(&queue->mutex);
}

bool event_queue_write(struct event_queue *queue, const struct event *event, const void *data)
{
	struct event *copy = event->length < GIB ? malloc(sizeof(*copy) + event->length) : NULL;

	if (!copy)
		return log_error(false, "out of memory for an event of %zu bytes", event->length);
	*copy = *event;
	if (event->length)
		memcpy(copy->data, data, event->length);
	pthread_mutex_lock(&queue->mutex);
	list_append(&queue->events, &copy->node);
	waker_wake(&queue->waker);
	pthread_mutex_unlock(&queue->mutex);
	return true;
}

void event_queue_write_connection(struct event_queue *queue, uint32_t event, struct fid *fid,
				  const void *data, size_t length)
{
	event_queue_write(queue, &(struct event){.type = event, .fid = fid, .length = length},
			  data);
}

void event_queue_write_error(struct event_queue *queue, struct fid *fid, int error,
			     const void *data, size_t length)
{
	struct event event = {
		.error = abs(error), .fid = fid, .context = fid->context, .length = length};

	event_queue_write(queue, &event, data);
}

bool event_queue_write_connreq(struct event_queue *queue, struct fid *fid, void *caller,
			       const struct address *from, const void *data, size_t length)
{
	struct event event = {
		.type = FI_CONNREQ, .fid = fid, .caller = caller, .from = *from, .length = length};

	pthread_mutex_lock(&queue->accepting);

	bool written = event_queue_write(queue, &event, data);

	pthread_mutex_unlock(&queue->accepting);
	return written;
}

struct event *event_queue_find(struct event_queue *queue, bool error)
{
	struct event *found = NULL;

	pthread_mutex_lock(&queue->mutex);
	list_for_each (&queue->events, struct event, event, node) {
		if (!error || event->error) {
			found = event;
			break;
		}
	}
	pthread_mutex_unlock(&queue->mutex);
	return found;
}

void event_queue_drop(struct event_queue *queue, struct event *event)
{
	pthread_mutex_lock(&queue->mutex);
	list_remove(&event->node);
	pthread_mutex_unlock(&queue->mutex);
	free(event);
}

void event_queue_withdraw(struct event_queue *queue, struct fid *fid, struct list *events)
{
	pthread_mutex_lock(&queue->mutex);
	list_for_each_safe (&queue->events, struct event, event, node) {
		if (event->fid == fid) {
			list_remove(&event->node);
			list_append(events, &event->node);
		}
	}
	pthread_mutex_unlock(&queue->mutex);
}

bool event_queue_arm(struct event_queue *queue, bool descriptor)
{
	pthread_mutex_lock(&queue->mutex);

	bool empty = list_empty(&queue->events);

	if (empty && descriptor)
		waker_arm_descriptor(&queue->waker);
	pthread_mutex_unlock(&queue->mutex);
	return empty;
}
