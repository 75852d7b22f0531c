/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * The cursor, by which a broken connection is settled. It says which packet is expected, and how
 * far the peer's writes got: in packet sequence numbers if the adapter reports them, else in
 * writes.
 */
#include "link/verbs/parts.h"

/* From the lowest bit: the packet (16), the PSNs or writes (24), and whether the adapter is gone.
 */
#define REACH_SHIFT 16
#define REACH_UNKNOWN (UINT64_C(1) << 40)

void settle_record_arrival(struct verbs_connection *connection)
{
	struct ibv_qp_init_attr unused;
	struct ibv_qp_attr now;

	if (ibv_query_qp(connection->qp, &now, IBV_QP_RQ_PSN, &unused))
		connection->reach_unknown = true;
	else if (connection->link->device->quirks.reports_psns)
		connection->reach = now.rq_psn - connection->first_rq_psn;
}

uint64_t verbs_cursor(struct connection *connection)
{
	const struct verbs_connection *self = connection_of(connection);
	uint64_t reach = self->reach & PSN_MASK;

	return self->expected | (self->reach_unknown ? REACH_UNKNOWN : reach << REACH_SHIFT);
}

bool verbs_settle(struct connection *connection, uint64_t cursor)
{
	struct verbs_connection *self = connection_of(connection);

	if (cursor >= 2 * REACH_UNKNOWN ||
	    distance(self->next_to_arrive, cursor) >
		    distance(self->next_to_arrive, self->next_to_post))
		return false;
	cq_finish_packets(self, cursor);
	if (self->in_doubt)
		transfer_settle(self, cursor >> REACH_SHIFT & PSN_MASK, !(cursor & REACH_UNKNOWN));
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
