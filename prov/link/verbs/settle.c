/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * The cursor, by which a broken connection is settled. It says which packet is expected, and how
 * many packet sequence numbers the adapter took, which shows the peer the fate of its writes.
 */
#include "link/verbs/parts.h"

/* From the lowest bit: the packet (16), the PSNs (24), and whether the adapter does not tell. */
#define PSNS_SHIFT 16
#define PSNS_UNKNOWN (UINT64_C(1) << 40)

void settle_record_arrival(struct verbs_connection *connection)
{
	struct verbs_device *device = connection->link->device;
	struct ibv_qp_init_attr unused;
	struct ibv_qp_attr now = {0};
	bool known = !ibv_query_qp(connection->qp, &now, IBV_QP_RQ_PSN, &unused);
	uint64_t psns = (now.rq_psn - connection->first_rq_psn) & PSN_MASK;

	/* Some drivers only repeat what they were told. */
	if (known && psns)
		device->reports_psns = true;
	connection->arrival = known && device->reports_psns ? psns << PSNS_SHIFT : PSNS_UNKNOWN;
}

uint64_t verbs_cursor(struct connection *connection)
{
	return connection_of(connection)->expected | connection_of(connection)->arrival;
}

bool verbs_settle(struct connection *connection, uint64_t cursor)
{
	struct verbs_connection *self = connection_of(connection);

	if (cursor >= 2 * PSNS_UNKNOWN ||
	    distance(self->next_to_arrive, cursor) >
		    distance(self->next_to_arrive, self->next_to_post))
		return false;
	cq_finish_packets(self, cursor);
	if (self->in_doubt)
		transfer_settle(self, cursor >> PSNS_SHIFT & PSN_MASK, !(cursor & PSNS_UNKNOWN));
	return true;
}

bool verbs_next_unarrived(struct connection *connection, struct frame *frame)
{
	struct verbs_connection *self = connection_of(connection);

	if (self->oldest && self->unarrived_offset == self->oldest->length) {
		cq_finish_packets(self, self->next_to_arrive + 1);
		self->unarrived_offset = sizeof(struct packet_header);
		/* Another connection may be waiting for that buffer. */
		if (!self->oldest)
			events_wake(self->link);
	}
	if (!self->oldest)
		return false;
	*frame = (struct frame){connection->owner,
				self->oldest->bytes + self->unarrived_offset + FRAME_PREFIX,
				frame_length(self->oldest, self->unarrived_offset)};
	self->unarrived_offset += FRAME_PREFIX + frame->length;
	return true;
}
