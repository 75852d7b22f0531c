/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * Gives idle queue pairs back when the adapter has no more. One side asks, behind its last packet,
 * and the other disconnects once its own have arrived. Neither tells its protocol until that needs
 * the connection again: it then sees a break.
 */
#include <errno.h>

#include "base/clock.h"
#include "base/log.h"
#include "link/verbs/parts.h"

/* A connection is idle if two searches, at least this far apart, find the same traffic. */
#define SEARCH_INTERVAL (5 * MILLISECOND)
/* After this long, one that is busy or unused takes turns with those that wait. */
#define TURN SECOND
/* Other processes may take the queue pairs that this one has just retired, and retire them too. */
#define SHORTAGE_MEMORY (5 * SECOND)

static bool retire(struct verbs_connection *connection)
{
	if (connection->open || connection->unposted || connection->transfers ||
	    !post_retirement(connection))
		return false;
	connection_end(connection, -ECONNRESET);
	connection->retiring = true;
	connection->awaits_peer = true;
	return true;
}

void retire_some(struct verbs_link *link)
{
	uint64_t now = clock_now();
	long wanted = (long)link->qps.count / 8 + 1;

	if (now < link->next_retirement)
		return;
	link->next_retirement = now + SEARCH_INTERVAL;
	qp_close_lingering(link, CLOCK_NEVER);
	list_for_each (&link->ending, struct verbs_connection, connection, node)
		wanted -= connection->qp && now - connection->since < 20 * SEARCH_INTERVAL;
	list_for_each_safe (&link->open, struct verbs_connection, connection, node) {
		uint32_t traffic = connection->wrs_posted + connection->expected;
		bool idle = traffic && traffic == connection->traffic;

		/* Its turn has yet to begin. */
		if (connection->base.joining) {
			connection->since = now;
			continue;
		}
		connection->traffic = traffic;
		if (wanted > 0 && (idle || now - connection->since > TURN))
			wanted -= retire(connection);
	}
}

bool retire_for_shortage(struct verbs_link *link)
{
	struct verbs_device *device = link->device;
	uint64_t now = clock_now();
	uint64_t last = device->short_at;

	if (device->qp_count)
		device->short_at = now;
	else if (!last || now - last > SHORTAGE_MEMORY)
		return false;
	if (!last)
		log_info("%s has no room for more than %u queue pairs: idle ones will be retired",
			 ibv_get_device_name(device->context->device),
			 (unsigned int)device->qp_count);
	/* If dials took them all, nobody could accept one. */
	link->dials_max = min_size(DIALS_MAX, link->qps.count / 4 + 1);
	retire_some(link);
	pthread_mutex_lock(&device->mutex);
	list_for_each (&device->links, struct verbs_link, other, node)
		if (other != link && !atomic_exchange(&other->pressed, true))
			events_wake(other);
	pthread_mutex_unlock(&device->mutex);
	return true;
}

void retire_agree(struct verbs_connection *connection)
{
	bool open = connection->state == CONNECTION_OPEN;

	send_seal(connection);
	connection->signal_due = connection->unsignalled;
	post_waiting(connection);
	connection_end(connection, -ECONNRESET);
	connection->retiring |= open;
	/* It waits only so long, and what was sent here after that times out. */
	connection->peer_ended = true;
}

void retire_cancel(struct verbs_connection *connection)
{
	connection->retiring = false;
	if (connection->state == CONNECTION_RETIRED) {
		connection_enter(connection, CONNECTION_ENDED);
		events_wake(connection->link);
	}
}
