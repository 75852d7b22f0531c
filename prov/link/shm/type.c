/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* The shared-memory link's traits and calls. */
#include "link/shm/shm.h"

/* Links on one host share nothing. */
static int open_device(const struct address *address, struct link_device *first,
		       struct link_device **device)
{
	static struct link_device host = {.type = &shm_link_type};

	*device = &host;
	return 0;
}

static void close_device(struct link_device *device)
{
}

/* The peer keeps its mapping of the ring. */
static bool is_drained(struct connection *connection)
{
	return true;
}

const struct link_type shm_link_type = {
	.name = "shm",
	.kind = LINK_SHM,
	.traits = {.local = true, .eager_max = 128 * KIB, .framed_max = 128 * KIB},
	.device_open = open_device,
	.device_close = close_device,
	.listener_open = shm_listener_open,
	.listener_close = shm_listener_close,
	.next_connreq = shm_listener_next,
	.reject = shm_reject,
	.open = shm_link_open,
	.close = shm_link_close,
	.next_event = shm_next_event,
	.arm = shm_arm,
	.disarm = shm_disarm,
	.connection_open = shm_connection_open,
	.connection_close = shm_connection_close,
	.dial = shm_dial,
	.accept = shm_accept,
	.loop = shm_loop,
	.drained = is_drained,
	.await_room = shm_await_room,
	.copy = &shm_copy,
};
