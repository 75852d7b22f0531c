/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* They open with the first session that leaves the host, so a job on one host pays nothing. */
#include "proto/connect/lane_listener.h"

#include "base/random.h"
#include "proto/state/station.h"

/* Random, so that a dead endpoint's port is not soon another's. Dials use higher ones. */
#define PORT_FIRST 10240
#define PORT_COUNT 22528
/* Between attempts at one that could not be opened, say for want of descriptors. */
#define RETRY_PAUSE SECOND

uint16_t listener_draw_port(void)
{
	return PORT_FIRST + random_draw() % PORT_COUNT;
}

static void open_listener(struct domain *domain, unsigned int interface, enum link_kind kind)
{
	const struct link_type *type = link_types[kind];
	struct lane_listener *own = &domain->interfaces[interface].listeners[kind];
	int error = -EADDRINUSE;

	if (own->listener || clock_now() < own->retry_at)
		return;
	*own = (struct lane_listener){.address = domain->interfaces[interface].attributes.address,
				      .domain = domain,
				      .interface = interface,
				      .retry_at = clock_now() + RETRY_PAUSE};
	for (int i = 0; i < PORT_ATTEMPTS && error == -EADDRINUSE; i++) {
		own->address.port = listener_draw_port();
		error = type->listener_open(&own->address, &own->listener);
	}
	if (!error && task_start(&own->task, own->listener->descriptor, domain->serve_lanes)) {
		type->listener_close(own->listener);
		own->listener = NULL;
	}
}

void lane_listeners_open(struct engine *engine)
{
	struct domain *domain = engine->domain;

	pthread_mutex_lock(&domain->listeners_mutex);
	for (unsigned int i = 1; i < domain->interface_count; i++)
		for_each_link_kind (kind)
			if (engine_has_lanes_on(engine, i, kind))
				open_listener(domain, i, kind);
	pthread_mutex_unlock(&domain->listeners_mutex);
}

void lane_listeners_close(struct domain *domain)
{
	for (unsigned int i = 1; i < domain->interface_count; i++) {
		for_each_link_kind (kind) {
			struct lane_listener *own = &domain->interfaces[i].listeners[kind];

			if (own->listener) {
				task_stop(&own->task);
				link_types[kind]->listener_close(own->listener);
			}
		}
	}
}
