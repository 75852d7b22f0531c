/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Gates open with the first session that leaves the host, so a job on one host pays nothing. */
#include "proto/connect/gate.h"

#include "base/random.h"
#include "proto/state/station.h"

/* Random, so that a dead endpoint's port is not soon another's. Dials use higher ones. */
#define PORT_FIRST 10240
#define PORT_COUNT 22528
/* Between attempts at a gate that could not be opened, say while its adapter was away. */
#define RETRY_PAUSE SECOND

uint16_t gate_draw_port(void)
{
	return PORT_FIRST + random_draw() % PORT_COUNT;
}

static void open_gate(struct domain *domain, unsigned int interface, enum link_kind kind)
{
	const struct link_type *type = link_types[kind];
	struct gate *gate = &domain->interfaces[interface].gates[kind];
	int error = -EADDRINUSE;

	if (gate->listener || clock_now() < gate->retry_at)
		return;
	*gate = (struct gate){.address = domain->interfaces[interface].attributes.address,
			      .domain = domain,
			      .interface = interface,
			      .retry_at = clock_now() + RETRY_PAUSE};
	for (int i = 0; i < PORT_ATTEMPTS && error == -EADDRINUSE; i++) {
		gate->address.port = gate_draw_port();
		error = type->listener_open(&gate->address, &gate->listener);
	}
	if (!error && task_start(&gate->task, gate->listener->descriptor, domain->serve_gate)) {
		type->listener_close(gate->listener);
		gate->listener = NULL;
	}
}

void gates_open(struct engine *engine)
{
	struct domain *domain = engine->domain;

	pthread_mutex_lock(&domain->gates_mutex);
	for (unsigned int i = 1; i < domain->interface_count; i++)
		for_each_link_kind (kind)
			if (engine_has_lanes_on(engine, i, kind))
				open_gate(domain, i, kind);
	pthread_mutex_unlock(&domain->gates_mutex);
}

void gates_close(struct domain *domain)
{
	for (unsigned int i = 1; i < domain->interface_count; i++) {
		for_each_link_kind (kind) {
			struct gate *gate = &domain->interfaces[i].gates[kind];

			if (gate->listener) {
				task_stop(&gate->task);
				link_types[kind]->listener_close(gate->listener);
			}
		}
	}
}
