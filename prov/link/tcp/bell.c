/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * A nudge is an empty datagram to the link's bell, a UDP socket. No byte of a stream could wake the
 * service thread unless all did.
 */
#include "base/log.h"
#include "link/tcp/socket.h"
#include "link/tcp/state.h"

void tcp_bell_open(struct tcp_link *link)
{
	link->bell = socket_open_datagram(&link->device->address);
	if (link->bell < 0)
		log_info("the TCP link does without nudges: %s", strerror(-link->bell));
	else
		address_of_socket(&link->bell_name, link->bell);
}

uint16_t tcp_bell_port(const struct tcp_connection *connection)
{
	const struct address *bell = &connection->link->bell_name;
	struct address own;

	return address_of_socket(&own, connection->socket) && address_same_ip(&own, bell)
		       ? bell->port
		       : 0;
}

void tcp_nudge(struct connection *base)
{
	struct tcp_connection *connection = tcp_of(base);
	union socket_address name;
	struct address bell;

	if (!connection->sending || !connection->peer_bell || connection->link->bell < 0 ||
	    !address_of_peer(&bell, connection->socket))
		return;
	bell.port = connection->peer_bell;

	socklen_t length = address_to_socket(&bell, &name);

	sendto(connection->link->bell, "", 0, 0, &name.any, length);
}

/* The next poll asks about all sockets. */
void tcp_bell_hear(struct tcp_link *link)
{
	char byte;

	recv(link->bell, &byte, sizeof(byte), 0);
	link->base.nudged = true;
	link->streak = 0;
	tcp_note_traffic(link);
}
