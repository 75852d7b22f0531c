/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * The cursor, by which a connection goes on where its last queue pair stopped. It says which packet
 * is expected, and how many packet sequence numbers the adapter took, which shows the peer the fate
 * of its writes.
 *
 * One side can give a queue pair up before the other has sent on it. So each side counts the queue
 * pairs that it sends on, as eras, and a count of PSNs names the era that it belongs to.
 */
#include "link/verbs/state.h"

/* From the lowest bit: expected (16), the arrival record (24, 11 and 1), and the next era (11). */
#define PSNS_SHIFT 16
#define ARRIVAL_ERA_SHIFT 40
#define UNKNOWN_SHIFT 51
#define NEXT_ERA_SHIFT 52
#define ERA_MASK 0x7ffU

uint64_t verbs_cursor(struct connection *connection)
{
	const struct verbs_connection *self = connection_of(connection);

	return self->expected | (uint64_t)self->arrival.psns << PSNS_SHIFT |
	       (uint64_t)self->arrival.era << ARRIVAL_ERA_SHIFT |
	       (uint64_t)self->arrival.unknown << UNKNOWN_SHIFT |
	       (uint64_t)(self->era & ERA_MASK) << NEXT_ERA_SHIFT;
}

static uint16_t peer_era(const struct verbs_connection *connection)
{
	return connection->peer_cursor >> NEXT_ERA_SHIFT & ERA_MASK;
}

void resume_record_arrival(struct verbs_connection *connection)
{
	struct verbs_device *device = connection->link->device;
	struct ibv_qp_init_attr unused;
	struct ibv_qp_attr now = {0};
	bool known = !ibv_query_qp(connection->qp, &now, IBV_QP_RQ_PSN, &unused);
	uint32_t psns = (now.rq_psn - connection->first_rq_psn) & PSN_MASK;

	/* Some drivers only repeat what they were told. */
	if (known && psns)
		device->reports_psns = true;
	known = known && device->reports_psns;
	if (psns || !known)
		connection->arrival = (struct arrival_record){psns, peer_era(connection), !known};
}

bool verbs_resume(struct connection *connection, uint64_t cursor)
{
	struct verbs_connection *self = connection_of(connection);

	send_seal(self);
	self->peer_cursor = cursor;
	if (distance(self->next_to_arrive, cursor) >
	    distance(self->next_to_arrive, self->next_to_post))
		return false;
	self->resumed = true;
	resume_sending(self);
	return true;
}

static void settle_transfers(struct verbs_connection *connection)
{
	uint64_t cursor = connection->peer_cursor;
	bool reached =
		(cursor >> ARRIVAL_ERA_SHIFT & ERA_MASK) == ((connection->era - 1) & ERA_MASK);

	transfer_settle(connection, reached ? cursor >> PSNS_SHIFT & PSN_MASK : 0,
			!(cursor >> UNKNOWN_SHIFT & 1));
}

/* A request for a connection may be stale. Its cursor counts once the dialler has shown itself. */
void resume_sending(struct verbs_connection *connection)
{
	uint16_t expected = connection->peer_cursor;

	if (connection->sending || connection->state != CONNECTION_ACCEPTED ||
	    !connection->established || !connection->resumed)
		return;
	cq_finish_packets(connection, expected);
	connection->unposted = connection->oldest;
	connection->next_to_post = expected;
	/* An idle connection has consumed all that arrived, at either end. */
	connection->peer_consumed = expected;
	if (connection->in_doubt)
		settle_transfers(connection);
	connection->era++;
	/* The peer has read an older record, and the eras would come round to it. */
	if (((peer_era(connection) - connection->arrival.era) & ERA_MASK) > 1)
		connection->arrival = (struct arrival_record){.era = peer_era(connection)};
	connection->sending = true;
	post_waiting(connection);
}
