/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Listens at an endpoint's name, and hands out the requests that have come whole. */
#include <errno.h>
#include <stdlib.h>

#include "base/descriptor.h"
#include "base/log.h"
#include "link/lobby.h"
#include "link/tcp/socket.h"
#include "link/tcp/state.h"

struct tcp_listener {
	struct link_listener base;
	struct lobby lobby;
};

static struct lobby *lobby_of(struct link_listener *listener)
{
	return &container_of(listener, struct tcp_listener, base)->lobby;
}

static void turn_away(int socket, int error)
{
	socket_send_opening(socket, OPENING_FAILED, -error, NULL);
}

static int start_listening(struct lobby *lobby, const struct address *name)
{
	int socket = socket_open(name);

	if (socket < 0) {
		errno = -socket;
		return errno == EADDRINUSE ? socket : log_errno("listen for TCP connections");
	}
	/* Visitors inherit this, and so are not readable before their request is whole. */
	socket_set(socket, SOL_SOCKET, SO_RCVLOWAT, OPENING_REQUEST_SIZE);
	return lobby_open(lobby, socket, turn_away);
}

int tcp_listener_open(const struct address *name, struct link_listener **listener)
{
	struct tcp_listener *opened = malloc(sizeof(*opened));
	int error = opened ? start_listening(&opened->lobby, name)
			   : log_error(-ENOMEM, "out of memory for a TCP listener");

	if (!opened || error) {
		free(opened);
		return error;
	}
	opened->base = (struct link_listener){&tcp_link_type, opened->lobby.descriptor};
	*listener = &opened->base;
	return 0;
}

void tcp_listener_close(struct link_listener *listener)
{
	lobby_close(lobby_of(listener));
	free(listener);
}

/* Anybody may connect and say anything, which is no matter for the log. */
static bool hear(struct tcp_connreq *heard)
{
	struct link_connreq *connreq = &heard->base;
	struct opening opening;

	if (recv(heard->socket, &opening, OPENING_REQUEST_SIZE, 0) != OPENING_REQUEST_SIZE ||
	    memcmp(opening.magic, OPENING_MAGIC, sizeof(opening.magic)) != 0 ||
	    opening.kind != OPENING_REQUEST || !address_of_peer(&connreq->from, heard->socket))
		return false;
	connreq->from.port = 0;
	heard->bell = opening.bell;
	memcpy(connreq->words, opening.words, LINK_CONNREQ_SIZE);
	return true;
}

/* After one visitor who fails, the descriptor is still readable for the next. */
struct link_connreq *tcp_listener_next(struct link_listener *listener)
{
	struct tcp_connreq heard = {.base.type = listener->type,
				    .socket = lobby_next(lobby_of(listener))};

	if (heard.socket >= 0 && hear(&heard)) {
		struct tcp_connreq *connreq = malloc(sizeof(*connreq));

		if (connreq) {
			*connreq = heard;
			return &connreq->base;
		}
		turn_away(heard.socket, log_error(-EAGAIN, "out of memory for a peer's request"));
	}
	descriptor_close(heard.socket);
	return NULL;
}

void tcp_reject(struct link_connreq *base, const void *answer)
{
	struct tcp_connreq *connreq = container_of(base, struct tcp_connreq, base);

	socket_send_opening(connreq->socket, OPENING_REJECTED, 0, answer);
	descriptor_close(connreq->socket);
	free(connreq);
}
