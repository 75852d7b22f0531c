/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Makes sockets with the link's options. */
#include "link/tcp/socket.h"

#include <errno.h>
#include <linux/tcp.h>

#include "base/clock.h"
#include "base/descriptor.h"

#define SHORT_ROUND_TRIP MILLISECOND

void socket_set(int socket, int level, int option, int value)
{
	setsockopt(socket, level, option, &value, sizeof(value));
}

static int create(const struct address *address, int type)
{
	return descriptor_mark_private(
		socket(address->family, type | SOCK_NONBLOCK | SOCK_CLOEXEC, 0));
}

/* Returns the socket, or closes it. */
static int bind_to(int socket, const struct address *address)
{
	union socket_address name;
	socklen_t length = address_to_socket(address, &name);

	if (!bind(socket, &name.any, length))
		return socket;

	int error = errno;

	descriptor_close(socket);
	return -error;
}

int socket_open(const struct address *address)
{
	int fd = create(address, SOCK_STREAM);

	if (fd < 0)
		return -errno;
	/* Neither a connection that has ended nor an outgoing one may keep a listener off a port.
	 */
	socket_set(fd, SOL_SOCKET, SO_REUSEADDR, 1);
	socket_set(fd, IPPROTO_TCP, TCP_NODELAY, 1);
	/* A listener may open while its interface is away. */
	socket_set(fd, IPPROTO_IP, address->port ? IP_FREEBIND : IP_BIND_ADDRESS_NO_PORT, 1);
	return bind_to(fd, address);
}

int socket_open_datagram(const struct address *address)
{
	int fd = create(address, SOCK_DGRAM);

	if (fd < 0)
		return -errno;
	socket_set(fd, IPPROTO_IP, IP_FREEBIND, 1);
	return bind_to(fd, address);
}

/*
 * BBR, which some hosts choose for the Internet, spreads each burst out in time. On a short path
 * that only delays it. Reno is the one that any user may choose.
 */
void socket_stop_pacing(int socket)
{
	static const char reno[] = "reno";
	char name[16] = "";
	struct tcp_info info = {0};

	if (!getsockopt(socket, IPPROTO_TCP, TCP_CONGESTION, name,
			&(socklen_t){sizeof(name) - 1}) &&
	    !strncmp(name, "bbr", strlen("bbr")) &&
	    !getsockopt(socket, IPPROTO_TCP, TCP_INFO, &info, &(socklen_t){sizeof(info)}) &&
	    info.tcpi_min_rtt * MICROSECOND < SHORT_ROUND_TRIP)
		setsockopt(socket, IPPROTO_TCP, TCP_CONGESTION, reno, strlen(reno));
}

/* A new socket has room for it. */
int socket_send_opening(int socket, enum opening_kind kind, uint16_t error_or_bell,
			const void *words)
{
	struct opening opening = {.kind = kind, .error = error_or_bell};
	size_t size = kind == OPENING_REQUEST ? OPENING_REQUEST_SIZE : sizeof(opening);

	memcpy(opening.magic, OPENING_MAGIC, sizeof(opening.magic));
	if (words)
		memcpy(opening.words, words, size - offsetof(struct opening, words));

	ssize_t sent = send(socket, &opening, size, MSG_NOSIGNAL);

	if (sent < 0)
		return -errno;
	return (size_t)sent == size ? 0 : -ECONNRESET;
}
