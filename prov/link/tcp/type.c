/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* The TCP link's traits and calls. */
#include <errno.h>
#include <glob.h>
#include <stdlib.h>

#include "base/log.h"
#include "base/path.h"
#include "base/settings.h"
#include "link/tcp/state.h"

/* Also one that has no IP address, and so no domain. */
static bool host_has_rdma_port(void)
{
	bool active = false;
	glob_t ports;

	if (glob("/sys/class/infiniband/*/ports/*/state", GLOB_NOSORT, NULL, &ports))
		return false;
	for (size_t i = 0; !active && i < ports.gl_pathc; i++) {
		char state[32];

		path_read_line(ports.gl_pathv[i], state, sizeof(state));
		active = strstr(state, "ACTIVE");
	}
	globfree(&ports);
	return active;
}

static const char *excuse(void)
{
	return settings.links & SETTING_LINK_VERBS && host_has_rdma_port()
		       ? "this host has an RDMA port, but none at the domain's address"
		       : NULL;
}

static int open_device(const struct address *address, struct link_device *first,
		       struct link_device **device)
{
	struct tcp_device *opened = calloc(1, sizeof(*opened));

	if (!opened)
		return log_error(-ENOMEM, "out of memory for a domain");
	opened->base.type = &tcp_link_type;
	opened->address = *address;
	opened->address.port = 0;
	*device = &opened->base;
	return 0;
}

static void close_device(struct link_device *device)
{
	free(device);
}

static void set_dscp(struct link_device *device, uint8_t dscp)
{
	store_relaxed(&container_of(device, struct tcp_device, base)->dscp, dscp);
}

static bool needs_key(void)
{
	return !(settings.links & SETTING_LINK_TCP);
}

static const struct link_bulk bulk = {tcp_is_in_burst, tcp_send_bulk, tcp_next_gap, tcp_fill};

const struct link_type tcp_link_type = {
	.name = "tcp",
	.kind = LINK_TCP,
	.traits = {.resumes = true,
		   .loopback = true,
		   .eager_max = 512 * KIB,
		   .framed_max = 512 * KIB},
	.device_open = open_device,
	.device_close = close_device,
	.device_set_dscp = set_dscp,
	.excuse = excuse,
	.needs_key = needs_key,
	.listener_open = tcp_listener_open,
	.listener_close = tcp_listener_close,
	.next_connreq = tcp_listener_next,
	.reject = tcp_reject,
	.open = tcp_link_open,
	.close = tcp_link_close,
	.next_event = tcp_next_event,
	.arm = tcp_arm,
	.disarm = tcp_disarm,
	.poll = tcp_poll,
	.peek = tcp_peek,
	.consume = tcp_consume,
	.push = tcp_push,
	.connection_open = tcp_connection_open,
	.connection_close = tcp_connection_close,
	.dial = tcp_dial,
	.accept = tcp_accept,
	.disconnect = tcp_disconnect,
	.cursor = tcp_cursor,
	.settle = tcp_settle,
	.next_unarrived = tcp_next_unarrived,
	.probe = tcp_probe,
	.nudge = tcp_nudge,
	.drained = tcp_drained,
	.reserve = tcp_reserve,
	.commit = tcp_commit,
	.bulk = &bulk,
};
