/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * Listens at an address and hands out the requests for connections. When its backlog is full, the
 * kernel drops a request without a word, and the dialler waits for seconds. So requests move to a
 * queue here as soon as they are seen, which costs far less than answering them.
 */
#include <errno.h>
#include <stdlib.h>
#include <sys/eventfd.h>
#include <unistd.h>

#include "base/descriptor.h"
#include "base/log.h"
#include "link/verbs/parts.h"

#define BACKLOG 1024
#define QUEUE_MAX 65536
/* Between attempts to listen, while the adapter is away. */
#define ATTEMPT_PAUSE (200 * MILLISECOND)

struct verbs_listener {
	struct link_listener base; /* its descriptor is an epoll set */
	int queued_fd;		   /* readable while the queue is not empty */
	struct list queue;
	unsigned int queued;
	struct rdma_event_channel *channel;
	struct address address;
	struct rdma_cm_id *id;	/* NULL while the adapter is away */
	int timer;		/* for the next attempt then */
	atomic_uint references; /* the owner's and each request's, whose id is on the channel */
};

static struct verbs_listener *listener_of(struct link_listener *listener)
{
	return container_of(listener, struct verbs_listener, base);
}

static void destroy(struct verbs_listener *listener)
{
	descriptor_close(listener->base.descriptor);
	descriptor_close(listener->queued_fd);
	descriptor_close(listener->timer);
	if (listener->channel)
		device_close_channel(listener->channel);
	free(listener);
}

static void release(struct verbs_listener *listener)
{
	if (!--listener->references)
		destroy(listener);
}

/* Returns 0 or a negative errno, not logged. */
static int try_listening(struct verbs_listener *listener)
{
	union socket_address local;
	struct rdma_cm_id *id;
	int error = 0;

	address_to_socket(&listener->address, &local);
	if (rdma_create_id(listener->channel, &id, NULL, RDMA_PS_TCP)) {
		error = -errno;
	} else if (rdma_bind_addr(id, &local.any) || rdma_listen(id, BACKLOG)) {
		error = -errno;
		rdma_destroy_id(id);
	} else {
		listener->id = id;
	}
	clock_set_timer(listener->timer, error ? clock_now() + ATTEMPT_PAUSE : CLOCK_NEVER);
	return error;
}

static int start_listening(struct verbs_listener *listener)
{
	listener->channel = device_open_channel();
	if (!listener->channel)
		return log_errno("open the RDMA connection manager");
	listener->queued_fd = descriptor_mark_private(eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK));
	if (listener->queued_fd < 0)
		return log_errno("create an eventfd");
	listener->timer = descriptor_mark_private(
		timerfd_create(CLOCK_MONOTONIC, TFD_CLOEXEC | TFD_NONBLOCK));
	if (listener->timer < 0)
		return log_errno("create a timer");

	int members[] = {listener->channel->fd, listener->queued_fd, listener->timer};
	int error = events_open_set(&listener->base.descriptor, members, ARRAY_SIZE(members));

	if (error)
		return error;
	error = try_listening(listener);
	if (error == -ENODEV || error == -EADDRNOTAVAIL) {
		device_forget_removed();
		return 0;
	}
	if (error && error != -EADDRINUSE)
		return log_error(error, "cannot listen for RDMA connections: %s", strerror(-error));
	return error;
}

int verbs_listener_open(const struct address *address, struct link_listener **opened)
{
	struct verbs_listener *listener = calloc(1, sizeof(*listener));

	if (!listener)
		return log_error(-ENOMEM, "out of memory for a listener");
	listener->base = (struct link_listener){.type = &verbs_link_type, .descriptor = -1};
	listener->queued_fd = listener->timer = -1;
	listener->address = *address;
	list_init(&listener->queue);
	listener->references = 1;

	int error = start_listening(listener);

	if (error)
		destroy(listener);
	else
		*opened = &listener->base;
	return error;
}

static void stop_listening(struct verbs_listener *listener)
{
	if (listener->id)
		rdma_destroy_id(listener->id);
	listener->id = NULL;
	list_for_each_safe (&listener->queue, struct verbs_connreq, connreq, node) {
		rdma_destroy_id(connreq->id);
		free(connreq);
		listener->references--;
	}
	list_init(&listener->queue);
	listener->queued = 0;
}

void verbs_listener_close(struct link_listener *base)
{
	stop_listening(listener_of(base));
	release(listener_of(base));
}

static struct verbs_connreq *connreq_open(struct verbs_listener *listener,
					  const struct rdma_cm_event *event)
{
	struct verbs_connreq *connreq = calloc(1, sizeof(*connreq));
	const struct rdma_conn_param *words = &event->param.conn;

	if (!connreq)
		return NULL;
	connreq->base.type = &verbs_link_type;
	address_from_socket(&connreq->base.from, rdma_get_peer_addr(event->id),
			    sizeof(struct sockaddr_storage));
	connreq->base.from.port = 0;
	if (words->private_data)
		memcpy(connreq->base.words, words->private_data,
		       min_size(words->private_data_len, LINK_CONNREQ_SIZE));
	connreq->id = event->id;
	connreq->counts_writes = words->flow_control;
	connreq->listener = listener;
	listener->references++;
	return connreq;
}

void connreq_free(struct verbs_connreq *connreq)
{
	release(connreq->listener);
	free(connreq);
}

/* Other events need no answer: accepting a request whose dialler has given up fails by itself. */
static void fill_queue(struct verbs_listener *listener)
{
	struct rdma_cm_event *event;

	while (listener->queued < QUEUE_MAX && !rdma_get_cm_event(listener->channel, &event)) {
		struct rdma_cm_id *id = event->id;
		bool is_connreq = event->event == RDMA_CM_EVENT_CONNECT_REQUEST;
		bool removed = event->event == RDMA_CM_EVENT_DEVICE_REMOVAL && id == listener->id;
		struct verbs_connreq *connreq = is_connreq ? connreq_open(listener, event) : NULL;

		rdma_ack_cm_event(event);
		if (connreq) {
			list_append(&listener->queue, &connreq->node);
			listener->queued++;
		} else if (is_connreq) {
			log_warn("out of memory for a peer's request; it will dial again");
			rdma_destroy_id(id);
		} else if (removed) {
			stop_listening(listener);
			device_forget_removed();
			clock_set_timer(listener->timer, clock_now() + ATTEMPT_PAUSE);
		}
	}
}

struct link_connreq *verbs_listener_next(struct link_listener *base)
{
	struct verbs_listener *listener = listener_of(base);
	bool rang = listener->queued;
	struct verbs_connreq *connreq = NULL;

	if (!listener->id && read(listener->timer, &(uint64_t){0}, sizeof(uint64_t)) > 0)
		try_listening(listener);
	fill_queue(listener);
	if (listener->queued) {
		connreq = list_first(&listener->queue, struct verbs_connreq, node);
		list_remove(&connreq->node);
		listener->queued--;
	}
	if (listener->queued && !rang)
		eventfd_write(listener->queued_fd, 1);
	else if (!listener->queued && rang)
		eventfd_read(listener->queued_fd, &(eventfd_t){0});
	return connreq ? &connreq->base : NULL;
}

void connreq_reject(struct verbs_connreq *connreq, const void *answer, enum rejection_mark mark)
{
	uint8_t words[LINK_ANSWER_SIZE + 1] = {[LINK_ANSWER_SIZE] = mark};

	if (answer)
		memcpy(words, answer, LINK_ANSWER_SIZE);
	rdma_reject(connreq->id, words, sizeof(words));
	rdma_destroy_id(connreq->id);
	connreq_free(connreq);
}

void verbs_reject(struct link_connreq *stranger, const void *answer)
{
	connreq_reject(container_of(stranger, struct verbs_connreq, base), answer,
		       REJECTION_WORDED);
}
