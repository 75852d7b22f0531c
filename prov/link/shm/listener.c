/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Listens at an endpoint's name, and hands out those who have greeted it. */
#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <sys/epoll.h>
#include <unistd.h>

#include "base/descriptor.h"
#include "base/log.h"
#include "link/shm/greeting.h"
#include "link/shm/shm.h"

/* So that a flood of strangers cannot hold the caller. The descriptor stays readable. */
#define EVENTS_AT_ONCE 64

struct shm_listener {
	struct link_listener base; /* its descriptor is an epoll set */
	int socket;

	int spare;	    /* given up, when descriptors have run out, to say so to the caller */
	struct list silent; /* visitors that have yet to greet */
};

struct visitor {
	struct shm_connreq connreq; /* first, since it is freed as the whole */
	struct list node;
};

static struct shm_listener *listener_of(struct link_listener *listener)
{
	return container_of(listener, struct shm_listener, base);
}

static int watch(struct shm_listener *listener, int fd, struct visitor *visitor)
{
	struct epoll_event event = {.events = EPOLLIN, .data.ptr = visitor};

	return epoll_ctl(listener->base.descriptor, EPOLL_CTL_ADD, fd, &event)
		       ? log_errno("watch a socket")
		       : 0;
}

static int open_spare(void)
{
	return open("/", O_PATH | O_CLOEXEC);
}

static int start_listening(struct shm_listener *listener, const struct address *name)
{
	struct sockaddr_un address;
	socklen_t length = greeting_address(name, &address);

	listener->socket = descriptor_mark_private(
		socket(AF_UNIX, SOCK_SEQPACKET | SOCK_NONBLOCK | SOCK_CLOEXEC, 0));
	if (listener->socket < 0)
		return log_errno("create a socket");
	if (bind(listener->socket, (struct sockaddr *)&address, length) ||
	    listen(listener->socket, SOMAXCONN))
		return errno == EADDRINUSE ? -EADDRINUSE
					   : log_errno("listen for peers on this host");
	listener->base.descriptor = epoll_create1(EPOLL_CLOEXEC);
	if (listener->base.descriptor < 0)
		return log_errno("create an epoll set");
	listener->spare = open_spare();
	return watch(listener, listener->socket, NULL);
}

int shm_listener_open(const struct address *address, struct link_listener **listener)
{
	struct shm_listener *opened = malloc(sizeof(*opened));

	if (!opened)
		return log_error(-ENOMEM, "out of memory for a listener");
	*opened = (struct shm_listener){
		{&shm_link_type, -1}, -1, -1, LIST_INITIALIZER(opened->silent)};

	int error = start_listening(opened, address);

	if (error)
		shm_listener_close(&opened->base);
	else
		*listener = &opened->base;
	return error;
}

void shm_listener_close(struct link_listener *base)
{
	struct shm_listener *listener = listener_of(base);

	list_for_each_safe (&listener->silent, struct visitor, visitor, node)
		shm_connreq_free(&visitor->connreq);
	descriptor_close(listener->socket);
	descriptor_close(listener->base.descriptor);
	descriptor_close(listener->spare);
	free(listener);
}

static int accept_socket(struct shm_listener *listener)
{
	return descriptor_mark_private(
		accept4(listener->socket, NULL, NULL, SOCK_NONBLOCK | SOCK_CLOEXEC));
}

static void turn_away(struct shm_listener *listener, int error)
{
	descriptor_close(listener->spare);

	int fd = accept_socket(listener);

	if (fd >= 0)
		greeting_refuse(fd, error);
	else
		usleep(1000); /* The socket stays readable: don't spin. */
	descriptor_close(fd);
	listener->spare = open_spare();
}

/* Returns whether there may be more. */
static bool admit(struct shm_listener *listener)
{
	int fd = accept_socket(listener);

	if (fd < 0) {
		if (errno != EAGAIN && errno != ECONNABORTED)
			turn_away(listener, log_errno("accept a peer on this host"));
		return false;
	}

	struct visitor *visitor = calloc(1, sizeof(*visitor));
	int error = visitor ? greeting_identify(fd, &visitor->connreq.process)
			    : log_error(-ENOMEM, "out of memory for a new peer");

	if (!error)
		error = watch(listener, fd, visitor);
	if (error) {
		greeting_refuse(fd, error);
		descriptor_close(fd);
		free(visitor);
		return true;
	}
	visitor->connreq.socket = fd;
	memset(visitor->connreq.descriptors, -1, sizeof(visitor->connreq.descriptors));
	list_append(&listener->silent, &visitor->node);
	return true;
}

static struct link_connreq *hear(struct shm_listener *listener, struct visitor *visitor)
{
	struct shm_connreq *connreq = &visitor->connreq;
	const struct address *from = &connreq->greeting.from;
	int error = greeting_receive(connreq->socket, &connreq->greeting, connreq->descriptors);

	if (error == -EAGAIN)
		return NULL;
	epoll_ctl(listener->base.descriptor, EPOLL_CTL_DEL, connreq->socket, NULL);
	list_remove(&visitor->node);
	if (!error && from->family != AF_INET && from->family != AF_INET6)
		error = log_error(-EPROTO, "a peer on this host gave no IP address");
	if (error) {
		greeting_refuse(connreq->socket, error);
		shm_connreq_free(connreq);
		return NULL;
	}
	connreq->base = (struct link_connreq){.type = &shm_link_type, .from = *from};
	connreq->base.from.port = 0;
	memcpy(connreq->base.words, connreq->greeting.words, LINK_CONNREQ_SIZE);
	return &connreq->base;
}

struct link_connreq *shm_listener_next(struct link_listener *base)
{
	struct shm_listener *listener = listener_of(base);
	struct link_connreq *connreq = NULL;
	struct epoll_event event;

	for (int left = EVENTS_AT_ONCE;
	     left && !connreq && epoll_wait(listener->base.descriptor, &event, 1, 0) == 1; left--) {
		if (event.data.ptr)
			connreq = hear(listener, event.data.ptr);
		else if (!admit(listener))
			break;
	}
	return connreq;
}

void shm_reject(struct link_connreq *base, const void *answer)
{
	struct shm_connreq *connreq = container_of(base, struct shm_connreq, base);
	struct greeting greeting = {0};

	memcpy(greeting.words, answer, LINK_ANSWER_SIZE);
	greeting_send(connreq->socket, &greeting, NULL, 0);
	shm_connreq_free(connreq);
}
