/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Listens at an endpoint's name, and hands out those who have greeted it. */
#include <errno.h>
#include <stdlib.h>

#include "base/descriptor.h"
#include "base/log.h"
#include "link/lobby.h"
#include "link/shm/greeting.h"
#include "link/shm/shm.h"

struct shm_listener {
	struct link_listener base;
	struct lobby lobby;
};

static struct lobby *lobby_of(struct link_listener *listener)
{
	return &container_of(listener, struct shm_listener, base)->lobby;
}

static int start_listening(struct lobby *lobby, const struct address *name)
{
	struct sockaddr_un address;
	socklen_t length = greeting_address(name, &address);
	int fd = descriptor_mark_private(
		socket(AF_UNIX, SOCK_SEQPACKET | SOCK_NONBLOCK | SOCK_CLOEXEC, 0));

	if (fd < 0)
		return log_errno("create a socket");
	if (!bind(fd, (struct sockaddr *)&address, length))
		return lobby_open(lobby, fd, greeting_refuse);

	int error = errno == EADDRINUSE ? -EADDRINUSE : log_errno("listen for peers on this host");

	descriptor_close(fd);
	return error;
}

int shm_listener_open(const struct address *address, struct link_listener **listener)
{
	struct shm_listener *opened = malloc(sizeof(*opened));

	if (!opened)
		return log_error(-ENOMEM, "out of memory for a listener");

	int error = start_listening(&opened->lobby, address);

	if (error) {
		free(opened);
		return error;
	}
	opened->base = (struct link_listener){&shm_link_type, opened->lobby.descriptor};
	*listener = &opened->base;
	return 0;
}

void shm_listener_close(struct link_listener *base)
{
	lobby_close(lobby_of(base));
	free(base);
}

static int hear(struct shm_connreq *connreq)
{
	const struct address *from = &connreq->greeting.from;
	int error = greeting_identify(connreq->socket, &connreq->process);

	if (!error)
		error = greeting_receive(connreq->socket, &connreq->greeting, connreq->descriptors);
	if (error)
		return error;
	if (from->family != AF_INET && from->family != AF_INET6)
		return log_error(-EPROTO, "a peer on this host gave no IP address");
	connreq->base = (struct link_connreq){.type = &shm_link_type, .from = *from};
	connreq->base.from.port = 0;
	memcpy(connreq->base.words, connreq->greeting.words, LINK_CONNREQ_SIZE);
	return 0;
}

/* After one visitor who fails, the descriptor is still readable for the next. */
struct link_connreq *shm_listener_next(struct link_listener *base)
{
	int socket = lobby_next(lobby_of(base));

	if (socket < 0)
		return NULL;

	struct shm_connreq *connreq = calloc(1, sizeof(*connreq));

	if (!connreq) {
		greeting_refuse(socket, log_error(-ENOMEM, "out of memory for a new peer"));
		descriptor_close(socket);
		return NULL;
	}
	connreq->socket = socket;
	memset(connreq->descriptors, -1, sizeof(connreq->descriptors));

	int error = hear(connreq);

	if (!error)
		return &connreq->base;
	greeting_refuse(socket, error);
	shm_connreq_free(connreq);
	return NULL;
}

void shm_reject(struct link_connreq *base, const void *answer)
{
	struct shm_connreq *connreq = container_of(base, struct shm_connreq, base);
	struct greeting greeting = {0};

	memcpy(greeting.words, answer, LINK_ANSWER_SIZE);
	greeting_send(connreq->socket, &greeting, NULL, 0);
	shm_connreq_free(connreq);
}
