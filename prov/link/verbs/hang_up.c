/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * Destroys connections' ids, which tells their peers. On Soft-RoCE, such a message on an interface
 * that is down fails the kernel's own queue pair for good, so there the ids wait for the port.
 */
#include <stdlib.h>

#include "link/verbs/state.h"

#define PORT_INTERVAL (250 * MILLISECOND)

struct parked_id {
	struct parked_id *next;
	struct rdma_cm_id *id;
};

static bool park(struct verbs_link *link, struct rdma_cm_id *id)
{
	if (!link->device->soft_roce || link->failed || !device_port_is_down(link->device))
		return false;

	struct parked_id *parked = malloc(sizeof(*parked));

	if (!parked)
		return false;
	*parked = (struct parked_id){link->parked, id};
	link->parked = parked;
	id->context = NULL;
	events_wake(link);
	return true;
}

void hang_up(struct verbs_connection *connection)
{
	struct rdma_cm_id *id = connection->id;

	connection->id = NULL;
	if (!id || park(connection->link, id))
		return;
	if (connection->established)
		rdma_disconnect(id);
	rdma_destroy_id(id);
}

void hang_up_all(struct verbs_link *link)
{
	while (link->parked) {
		struct parked_id *parked = link->parked;

		link->parked = parked->next;
		rdma_destroy_id(parked->id);
		free(parked);
	}
}

void hang_up_parked(struct verbs_link *link, uint64_t *next)
{
	if (link->parked && device_port_is_down(link->device))
		*next = min_size(*next, clock_now() + PORT_INTERVAL);
	else
		hang_up_all(link);
}
