/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* The life of the link and of its connections. */
#include <errno.h>
#include <stdlib.h>
#include <sys/epoll.h>
#include <unistd.h>

#include "base/barrier.h"
#include "base/descriptor.h"
#include "base/log.h"
#include "base/random.h"
#include "base/settings.h"
#include "link/shm/attention.h"
#include "link/shm/greeting.h"
#include "link/shm/segment.h"
#include "link/shm/shm.h"

#define SOCKET_TYPE (SOCK_SEQPACKET | SOCK_NONBLOCK | SOCK_CLOEXEC)
/* So that a peer that floods its socket cannot hold the caller. */
#define WAKE_UPS_AT_ONCE 1024

static int open_mailbox(struct shm_link *link)
{
	link->mailbox_fd = segment_create(sizeof(struct mailbox));
	if (link->mailbox_fd < 0)
		return link->mailbox_fd;
	return segment_map(link->mailbox_fd, sizeof(struct mailbox), (void **)&link->mailbox);
}

int shm_link_open(struct link_device *device, struct trace_subject subject, struct link **opened)
{
	struct shm_link *link = malloc(sizeof(*link));

	if (!link)
		return log_error(-ENOMEM, "out of memory for a link");
	*link = (struct shm_link){
		.base = {.type = &shm_link_type, .descriptor = epoll_create1(EPOLL_CLOEXEC)},
		.ready = LIST_INITIALIZER(link->ready),
		.mailbox_fd = -1};

	int error =
		link->base.descriptor < 0 ? log_errno("create an epoll set") : open_mailbox(link);

	if (error)
		shm_link_close(&link->base);
	else
		*opened = &link->base;
	return error;
}

void shm_link_close(struct link *base)
{
	struct shm_link *link = shm_link_of(base);

	segment_unmap(link->mailbox, sizeof(struct mailbox));
	descriptor_close(link->mailbox_fd);
	descriptor_close(link->base.descriptor);
	free(link->connections);
	free(link);
}

int shm_connection_open(struct link *link, void *owner, struct trace_subject subject,
			struct connection **connection)
{
	struct shm_connection *opened = malloc(sizeof(*opened));

	if (!opened)
		return log_error(-ENOMEM, "out of memory for a connection");
	*opened = (struct shm_connection){
		.base = {&shm_link_type, LINK_SHM, REACH_NONE, .owner = owner},
		.link = shm_link_of(link),
		.socket = -1,
		.wake_socket = -1};

	int error = attention_add(opened);

	if (error)
		free(opened);
	else
		*connection = &opened->base;
	return error;
}

/* Takes the socket over, also on error. */
static int attach(struct shm_connection *connection, int socket)
{
	struct epoll_event event = {.events = EPOLLIN, .data.ptr = connection};

	connection->socket = connection->wake_socket = socket;
	connection->barriers = barriers_are_allowed();
	connection->cookie = random_draw();
	if (epoll_ctl(connection->link->base.descriptor, EPOLL_CTL_ADD, socket, &event))
		return log_errno("watch a socket");
	return 0;
}

void shm_connection_close(struct connection *base)
{
	struct shm_connection *connection = shm_of(base);

	explicit_bzero(&connection->cookie, sizeof(connection->cookie));
	/* No peer may see the cookie together with what is next stored in the buffers. */
	atomic_thread_fence(memory_order_seq_cst);
	shm_close_gates(connection);
	attention_remove(connection);
	if (connection->socket >= 0) {
		epoll_ctl(connection->link->base.descriptor, EPOLL_CTL_DEL, connection->socket,
			  NULL);
		/* A child between fork and exec may hold the socket too. */
		shutdown(connection->socket, SHUT_RDWR);
	}
	if (connection->wake_socket != connection->socket)
		descriptor_close(connection->wake_socket);
	descriptor_close(connection->socket);
	segment_unmap(connection->channel, sizeof(struct channel));
	segment_unmap(connection->peer_mailbox, sizeof(struct mailbox));
	free(connection);
}

static int map_channel(struct shm_connection *connection, int fd, int out, int in)
{
	int error = segment_map(fd, sizeof(struct channel), (void **)&connection->channel);
	struct channel *channel = connection->channel;

	if (error)
		return error;
	connection->out = (struct ring_writer){.cells = channel->cells[out],
					       .control = &channel->controls[out],
					       .limit = RING_CELLS,
					       .bulk = channel->bulk[out]};
	connection->in = (struct ring_reader){.cells = channel->cells[in],
					      .control = &channel->controls[in],
					      .bulk = channel->bulk[in]};
	store_relaxed(&connection->in.control->wants_bell, 1);
	return 0;
}

static struct greeting introduce(struct shm_connection *connection, const void *words, size_t size)
{
	struct greeting greeting = {.accepted = true,
				    .barriers = connection->barriers,
				    .bell = connection->bell,
				    .cookie = connection->cookie,
				    .cookie_address = (uintptr_t)&connection->cookie};

	if (size)
		memcpy(greeting.words, words, size);
	return greeting;
}

static int establish(struct shm_connection *connection, const struct greeting *greeting,
		     int mailbox)
{
	int error =
		segment_map(mailbox, sizeof(struct mailbox), (void **)&connection->peer_mailbox);

	if (error)
		return error;
	connection->barriers = connection->barriers && greeting->barriers;
	connection->peer_bell = greeting->bell;
	connection->peer_cookie = greeting->cookie;
	connection->peer_cookie_address = greeting->cookie_address;
	if (settings.single_copy && connection->peer_process > 0)
		connection->base.reach = REACH_COPY;
	connection->within_process = connection->peer_process == getpid();
	connection->established = true;
	/* The request stands until barriers reach the peer: before, setting it could be missed. */
	store_relaxed(&connection->out.control->wants_room, 1);
	/* Its bell may have rung already. */
	shm_remind(connection);
	return 0;
}

/* Returns the socket, or an error. */
static int connect_to(const struct address *name)
{
	struct sockaddr_un address;
	socklen_t length = greeting_address(name, &address);
	int fd = descriptor_mark_private(socket(AF_UNIX, SOCKET_TYPE, 0));

	if (fd < 0)
		return log_errno("create a socket");
	if (!connect(fd, (struct sockaddr *)&address, length))
		return fd;

	int error = errno == ECONNREFUSED || errno == EAGAIN
			    ? -errno
			    : log_errno("dial a peer on this host");

	descriptor_close(fd);
	return error;
}

static int greet(struct shm_connection *connection, const struct address *from, const void *words)
{
	struct greeting greeting = introduce(connection, words, LINK_CONNREQ_SIZE);
	int channel = segment_create(sizeof(struct channel));
	int descriptors[] = {
		[GREETING_MAILBOX] = connection->link->mailbox_fd, [GREETING_CHANNEL] = channel};
	int error = channel < 0 ? channel : map_channel(connection, channel, 0, 1);

	greeting.from = *from;
	if (!error)
		error = greeting_send(connection->socket, &greeting, descriptors,
				      GREETING_DESCRIPTORS);
	descriptor_close(channel);
	/* Whoever has hung up already may have left the reason, which the event will give. */
	return error == -ECONNRESET ? 0 : error;
}

int shm_dial(struct connection *base, const struct address *from, const struct address *to,
	     const void *words)
{
	struct shm_connection *connection = shm_of(base);
	int socket = connect_to(to);
	int error = socket < 0 ? socket : attach(connection, socket);

	if (!error)
		error = greeting_identify(socket, &connection->peer_process);
	return error ? error : greet(connection, from, words);
}

static int welcome(struct shm_connection *connection, struct shm_connreq *connreq,
		   const void *answer)
{
	struct greeting greeting = introduce(connection, answer, LINK_ANSWER_SIZE);
	int error = map_channel(connection, connreq->descriptors[GREETING_CHANNEL], 1, 0);

	connection->peer_process = connreq->process;
	if (!error)
		error = establish(connection, &connreq->greeting,
				  connreq->descriptors[GREETING_MAILBOX]);
	return error ? error
		     : greeting_send(connection->socket, &greeting, &connection->link->mailbox_fd,
				     1);
}

int shm_accept(struct connection *base, struct link_connreq *request, const void *answer)
{
	struct shm_connreq *connreq = container_of(request, struct shm_connreq, base);
	int error = attach(shm_of(base), connreq->socket);

	if (!error)
		error = welcome(shm_of(base), connreq, answer);
	if (error)
		greeting_refuse(connreq->socket, error);
	connreq->socket = -1;
	shm_connreq_free(connreq);
	return error;
}

int shm_loop(struct connection *base)
{
	struct shm_connection *connection = shm_of(base);
	int sockets[2];

	if (socketpair(AF_UNIX, SOCKET_TYPE, 0, sockets))
		return log_errno("create a pair of sockets");

	int error = attach(connection, sockets[0]);

	connection->wake_socket = sockets[1];
	connection->peer_process = getpid();
	if (error)
		return error;

	struct greeting greeting = introduce(connection, NULL, 0);
	int channel = segment_create(sizeof(struct channel));

	error = channel < 0 ? channel : map_channel(connection, channel, 0, 0);
	descriptor_close(channel);
	return error ? error : establish(connection, &greeting, connection->link->mailbox_fd);
}

/* Returns false if there is no answer yet. */
static bool hear_answer(struct shm_connection *connection, struct link_event *event)
{
	int descriptors[GREETING_DESCRIPTORS];
	struct greeting greeting;
	int error = greeting_receive(connection->socket, &greeting, descriptors);

	if (error == -EAGAIN)
		return false;
	if (!error && greeting.error && greeting.error != EAGAIN)
		log_warn("a peer on this host could not take the connection: %s",
			 strerror(greeting.error));
	if (!error)
		error = -greeting.error;
	if (!error && greeting.accepted)
		error = establish(connection, &greeting, descriptors[GREETING_MAILBOX]);
	greeting_close_descriptors(descriptors);

	event->type = error ? LINK_FAILED : greeting.accepted ? LINK_ACCEPTED : LINK_REJECTED;
	event->error = error == -ECONNRESET ? -ECONNREFUSED : error;
	memcpy(event->answer, greeting.words, LINK_ANSWER_SIZE);
	return true;
}

/* Takes a wake-up. Returns true if the socket has ended instead. */
static bool hear_end(struct shm_connection *connection, struct link_event *event)
{
	char byte;
	ssize_t length = recv(connection->socket, &byte, 1, MSG_DONTWAIT);

	if (length > 0 || (length < 0 && (errno == EAGAIN || errno == EINTR)))
		return false;
	event->type = LINK_BROKEN;
	event->error = -ECONNRESET;
	return true;
}

bool shm_next_event(struct link *link, struct link_event *event)
{
	struct epoll_event ready;

	for (int i = 0; i < WAKE_UPS_AT_ONCE && epoll_wait(link->descriptor, &ready, 1, 0) == 1;
	     i++) {
		struct shm_connection *connection = ready.data.ptr;

		if (connection->established ? hear_end(connection, event)
					    : hear_answer(connection, event)) {
			event->connection = &connection->base;
			return true;
		}
	}
	return false;
}
