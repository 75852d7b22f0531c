/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Connection events, their errors and the application's own events. The mutex is a leaf. */
#pragma once

#include <pthread.h>

#include <rdma/fi_eq.h>

#include "base/address.h"
#include "base/list.h"
#include "core/waker.h"

struct event {
	struct list node;
	uint32_t type;
	int error;     /* positive, or 0 */
	bool verbatim; /* data is the whole entry; otherwise it is connection or error data */
	struct fid *fid;
	void *context;
	uint64_t number; /* an error entry's "data" */
	void *caller;	 /* of FI_CONNREQ */
	struct address from;
	size_t length;
	uint8_t data[];
};

struct event_queue {
	pthread_mutex_t mutex;
	/*
	 * Keeps requests out while an endpoint accepts, so that its FI_CONNECTED precedes the next
	 * request of the same caller. Comes before any engine's lock.
	 */
	pthread_mutex_t accepting;
	struct list events;
	struct waker waker;
};

/* The last two arguments are waker_open()'s. */
int event_queue_open(struct event_queue *queue, bool descriptor, struct waker *set);
void event_queue_close(struct event_queue *queue);

/* Copies the event and event->length bytes of data. Returns false when memory has run out. */
bool event_queue_write(struct event_queue *queue, const struct event *event, const void *data);
/* event is FI_CONNECTED or FI_SHUTDOWN. */
void event_queue_write_connection(struct event_queue *queue, uint32_t event, struct fid *fid,
				  const void *data, size_t length);
void event_queue_write_error(struct event_queue *queue, struct fid *fid, int error,
			     const void *data, size_t length);
bool event_queue_write_connreq(struct event_queue *queue, struct fid *fid, void *caller,
			       const struct address *from, const void *data, size_t length);

/*
 * The oldest event, or with "error" the oldest error; NULL if none. It stays queued. The caller
 * serialises this call and the next two.
 */
struct event *event_queue_find(struct event_queue *queue, bool error);
void event_queue_drop(struct event_queue *queue, struct event *event);
/* Moves the events about an object that is closing to a list of the caller's. */
void event_queue_withdraw(struct event_queue *queue, struct fid *fid, struct list *events);
/* Returns whether the queue is empty; if so, "descriptor" arms that. Every write wakes the waiters.
 */
bool event_queue_arm(struct event_queue *queue, bool descriptor);
