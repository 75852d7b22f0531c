/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* TCP sockets, and the openings that cross them. */
#pragma once

#include "link/tcp/wire.h"

/* A socket at that address, where port 0 leaves the port to connect(); or a negative errno. */
int socket_open(const struct address *address);
/* The same for UDP, on a free port. */
int socket_open_datagram(const struct address *address);
void socket_set(int socket, int level, int option, int value);
/* For one that is connected. */
void socket_stop_pacing(int socket);
/* words may be NULL. Returns 0 or a negative errno, not logged. */
int socket_send_opening(int socket, enum opening_kind kind, uint16_t error_or_bell,
			const void *words);
