/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Takes a socket through its opening: the request, the answer and the confirmation. */
#include <errno.h>
#include <netinet/tcp.h>
#include <stdlib.h>

#include "base/clock.h"
#include "base/log.h"
#include "link/tcp/socket.h"
#include "link/tcp/state.h"

/* The kernel's pauses double, and a new dial finds a path that has healed sooner. */
#define SYN_RETRIES 2

/* Sorts an errno into those of LINK_FAILED. An interface that is down has no address or route. */
static int dial_error(int error)
{
	switch (error) {
	case -ECONNREFUSED:
		return error;
	case -EINVAL:
		return log_error(-EHOSTUNREACH,
				 "a domain on a loopback address cannot reach another host");
	case -EACCES:
	case -EAFNOSUPPORT:
	case -EMFILE:
	case -ENFILE:
	case -ENOBUFS:
	case -ENOMEM:
	case -EPERM:
		errno = -error;
		return log_errno("dial over TCP");
	default:
		log_info("a dial over TCP has failed: %s", strerror(-error));
		return -ETIMEDOUT;
	}
}

static void mark(const struct tcp_connection *connection, int family)
{
	int class = load_relaxed(&connection->link->device->dscp) << 2;

	if (class && family == AF_INET6)
		socket_set(connection->socket, IPPROTO_IPV6, IPV6_TCLASS, class);
	else if (class)
		socket_set(connection->socket, IPPROTO_IP, IP_TOS, class);
}

/* On this host a connection is made within connect(), so the request need not wait. */
static int send_request(struct tcp_connection *connection)
{
	int error = socket_send_opening(connection->socket, OPENING_REQUEST,
					tcp_bell_port(connection), connection->opening.words);

	if (error && error != -EAGAIN)
		return dial_error(error);
	connection->opening_length = 0;
	return tcp_enter(connection, error ? TCP_CONNECTING : TCP_ASKING);
}

static int start_dial(struct tcp_connection *connection, struct address from,
		      const struct address *to)
{
	union socket_address name;
	socklen_t length = address_to_socket(to, &name);

	if (to->family != from.family)
		return log_error(-EAFNOSUPPORT, "%s and the domain differ in their IP version",
				 address_text(to).text);
	from.port = 0;
	connection->socket = socket_open(&from);
	if (connection->socket < 0)
		return dial_error(connection->socket);
	socket_set(connection->socket, IPPROTO_TCP, TCP_SYNCNT, SYN_RETRIES);
	mark(connection, from.family);
	if (connect(connection->socket, &name.any, length) && errno != EINPROGRESS)
		return dial_error(-errno);
	return send_request(connection);
}

int tcp_dial(struct connection *base, const struct address *from, const struct address *to,
	     const void *words)
{
	memcpy(tcp_of(base)->opening.words, words, LINK_CONNREQ_SIZE);

	int error = start_dial(tcp_of(base), *from, to);

	if (error)
		tcp_abandon(tcp_of(base));
	return error;
}

/* A socket that dials a free port of its own host may meet itself, and hear its own request. */
static bool is_foreign(const struct tcp_connection *connection)
{
	const struct opening *opening = &connection->opening;

	return connection->opening_length >= offsetof(struct opening, words) &&
	       (memcmp(opening->magic, OPENING_MAGIC, sizeof(opening->magic)) != 0 ||
		opening->kind == OPENING_REQUEST || opening->kind > OPENING_FAILED);
}

static int hear_answer(struct tcp_connection *connection)
{
	struct opening *opening = &connection->opening;
	ssize_t length = recv(connection->socket, (char *)opening + connection->opening_length,
			      sizeof(*opening) - connection->opening_length, 0);

	if (length < 0 && errno == EAGAIN)
		return 0;
	if (length <= 0)
		return dial_error(length ? -errno : -ECONNRESET);
	connection->opening_length += length;
	if (is_foreign(connection)) {
		log_info("another program than weft answers at a peer's TCP port");
		return -ECONNREFUSED;
	}
	if (connection->opening_length < sizeof(*opening) || opening->kind != OPENING_FAILED)
		return 0;

	int error = opening->error && opening->error <= EHWPOISON ? opening->error : EPROTO;

	if (error != EAGAIN)
		log_warn("a peer could not take the TCP connection: %s", strerror(error));
	return -error;
}

/* Once this byte is out, the socket must be read to its end. */
static int confirm(struct tcp_connection *connection)
{
	static const uint8_t confirmation = OPENING_CONFIRMATION;
	int error = tcp_enter(connection, TCP_OPEN);

	connection->peer_bell = connection->opening.bell;
	if (!error && send(connection->socket, &confirmation, 1, MSG_NOSIGNAL) != 1)
		tcp_shut(connection, -errno);
	return error;
}

static bool advance_dial(struct tcp_connection *connection, struct link_event *event)
{
	const struct opening *opening = &connection->opening;
	int error = connection->state == TCP_CONNECTING ? send_request(connection)
							: hear_answer(connection);

	if (!error && connection->opening_length < sizeof(*opening))
		return false;
	if (!error && opening->kind == OPENING_ACCEPTED)
		error = confirm(connection);
	*event = (struct link_event){LINK_FAILED, &connection->base, error, {0}};
	if (!error) {
		event->type = opening->kind == OPENING_ACCEPTED ? LINK_ACCEPTED : LINK_REJECTED;
		memcpy(event->answer, opening->words, LINK_ANSWER_SIZE);
	}
	if (event->type != LINK_ACCEPTED)
		tcp_abandon(connection);
	return true;
}

/* A dialler that has gone shows as the socket's end. */
int tcp_accept(struct connection *base, struct link_connreq *connreq, const void *answer)
{
	const struct tcp_connreq *request = container_of(connreq, struct tcp_connreq, base);
	struct tcp_connection *connection = tcp_of(base);

	connection->socket = request->socket;
	connection->peer_bell = request->bell;
	connection->accepted_at = clock_now();
	mark(connection, connreq->from.family);
	free(connreq);
	socket_set(connection->socket, SOL_SOCKET, SO_RCVLOWAT, 1);

	int error = tcp_enter(connection, TCP_ACCEPTING);

	if (error) {
		socket_send_opening(connection->socket, OPENING_FAILED, -error, NULL);
		tcp_abandon(connection);
	} else if (socket_send_opening(connection->socket, OPENING_ACCEPTED,
				       tcp_bell_port(connection), answer)) {
		tcp_shut(connection, -ECONNRESET);
	}
	return error;
}

/* Until then the dialler may abandon the socket, with whatever its kernel has acknowledged. */
static void hear_confirmation(struct tcp_connection *connection)
{
	uint8_t byte;
	ssize_t length = recv(connection->socket, &byte, 1, 0);

	if (length <= 0) {
		if (!length || errno != EAGAIN)
			tcp_end(connection, length ? -errno : -ECONNRESET, false);
		return;
	}

	int error = byte == OPENING_CONFIRMATION ? tcp_enter(connection, TCP_OPEN) : -EPROTO;

	if (error)
		tcp_end(connection, error, true);
}

bool tcp_advance(struct tcp_connection *connection, struct link_event *event)
{
	if (connection->state != TCP_ACCEPTING)
		return advance_dial(connection, event);
	hear_confirmation(connection);
	return false;
}
