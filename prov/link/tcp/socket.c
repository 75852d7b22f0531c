/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Makes sockets with the link's options. */
#include "link/tcp/socket.h"

#include <errno.h>
#include <netinet/tcp.h>

#include "base/descriptor.h"

void socket_set(int socket, int level, int option, int value)
{
	setsockopt(socket, level, option, &value, sizeof(value));
}

int socket_open(const struct address *address)
{
	union socket_address name;
	socklen_t length = address_to_socket(address, &name);
	int fd = descriptor_mark_private(
		socket(address->family, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0));

	if (fd < 0)
		return -errno;
	/* Neither a connection that has ended nor an outgoing one may keep a listener off a port.
	 */
	socket_set(fd, SOL_SOCKET, SO_REUSEADDR, 1);
	socket_set(fd, IPPROTO_TCP, TCP_NODELAY, 1);
	/* A listener may open while its interface is away. */
	socket_set(fd, IPPROTO_IP, address->port ? IP_FREEBIND : IP_BIND_ADDRESS_NO_PORT, 1);
	if (!bind(fd, &name.any, length))
		return fd;

	int error = -errno;

	descriptor_close(fd);
	return error;
}

/* A new socket has room for it. */
int socket_send_opening(int socket, enum opening_kind kind, int error, const void *words)
{
	struct opening opening = {.kind = kind, .error = error};
	size_t size = kind == OPENING_REQUEST ? OPENING_REQUEST_SIZE : sizeof(opening);

	memcpy(opening.magic, OPENING_MAGIC, sizeof(opening.magic));
	if (words)
		memcpy(opening.words, words, size - offsetof(struct opening, words));

	ssize_t sent = send(socket, &opening, size, MSG_NOSIGNAL);

	if (sent < 0)
		return -errno;
	return (size_t)sent == size ? 0 : -ECONNRESET;
}
