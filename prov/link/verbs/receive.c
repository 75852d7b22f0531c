/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Checks the packets that arrive, hands out their frames, and posts their buffers again. */
#include <endian.h>
#include <errno.h>

#include "base/clock.h"
#include "base/log.h"
#include "link/verbs/parts.h"

/* Far longer than an adapter retries the pieces of one packet. */
#define LOST_AFTER (120 * SECOND)

ALWAYS_INLINE void describe(struct verbs_link *link, struct buffer *buffer, struct ibv_recv_wr *wr,
			    struct ibv_sge *piece)
{
	buffer->posted = true;
	buffer->turn = ++link->turns_posted;
	*piece = (struct ibv_sge){(uintptr_t)buffer->bytes, BUFFER_SIZE, buffer->key};
	*wr = (struct ibv_recv_wr){
		.wr_id = buffer->index, .next = wr + 1, .sg_list = piece, .num_sge = 1};
	trace_event(BUFFER_POST, link->subject, link->serial, 0, 0, buffer->index);
}

/* Without an SRQ, a batch is one buffer: its queue pair may have no other. */
static NOINLINE void post_to_owner(struct verbs_link *link)
{
	struct buffer *buffer = link->spent;
	struct verbs_connection *owner = buffer->owner;
	struct ibv_recv_wr *refused;
	struct ibv_recv_wr wr;
	struct ibv_sge piece;

	link->spent = NULL;
	link->spent_count = 0;
	buffer->from = NULL;
	if (!owner) {
		buffer->next = link->spare;
		link->spare = buffer;
		link->spare_count++;
		return;
	}
	if (owner->qp_failed)
		return;
	describe(link, buffer, &wr, &piece);
	wr.next = NULL;

	int error = ibv_post_recv(owner->qp, &wr, &refused);

	if (error) {
		log_warn("cannot post a receive buffer: %s", strerror(error));
		events_fail(link);
	}
}

void receive_post_spent(struct verbs_link *link)
{
	struct ibv_recv_wr wrs[POST_BATCH];
	struct ibv_sge pieces[POST_BATCH];
	struct ibv_recv_wr *refused;

	if (unlikely(!link->srq)) {
		if (link->spent)
			post_to_owner(link);
		return;
	}
	if (unlikely(link->turns_posted + link->spent_count >= link->next_growth))
		buffers_grow_receives(link);
	while (link->spent) {
		unsigned int count = 0;

		for (; link->spent && count < POST_BATCH; count++) {
			struct buffer *buffer = link->spent;

			link->spent = buffer->next;
			describe(link, buffer, &wrs[count], &pieces[count]);
		}
		wrs[count - 1].next = NULL;

		int error = ibv_post_srq_recv(link->srq, wrs, &refused);

		if (unlikely(error)) {
			log_warn("cannot post receive buffers: %s", strerror(error));
			events_fail(link);
		}
	}
	link->spent_count = 0;
}

ALWAYS_INLINE void spend(struct verbs_link *link, struct buffer *buffer)
{
	buffer->next = link->spent;
	link->spent = buffer;
	if (++link->spent_count >= link->spent_max)
		receive_post_spent(link);
}

void receive_spend(struct verbs_link *link, struct buffer *buffer)
{
	spend(link, buffer);
}

static bool take_credit(struct verbs_connection *connection, uint16_t consumed)
{
	if (unlikely(distance(connection->peer_consumed, consumed) >
		     distance(connection->peer_consumed, connection->next_number)))
		return false;
	connection->peer_consumed = consumed;
	return true;
}

static bool check_packet(struct verbs_connection *connection, const struct buffer *packet)
{
	struct packet_header header;
	size_t offset = sizeof(header);

	do {
		size_t length =
			offset + FRAME_PREFIX < packet->length ? frame_length(packet, offset) : 0;

		if (unlikely(!length || length > LINK_FRAME_MAX))
			return false;
		offset += FRAME_PREFIX + length;
	} while (offset < packet->length);
	memcpy(&header, packet->bytes, sizeof(header));
	return offset == packet->length && le16toh(header.number) == connection->expected &&
	       distance(connection->advertised, connection->expected) < CREDITS &&
	       take_credit(connection, le16toh(header.consumed));
}

void receive_complete(struct verbs_link *link, struct verbs_connection *connection,
		      const struct ibv_wc *completion)
{
	struct buffer *packet = link->receive_buffers[completion->wr_id];

	packet->posted = false;
	packet->length = connection ? completion->byte_len : 0;
	link->latest_turn = max_size(link->latest_turn, packet->turn);
	trace_event(BUFFER_RETURN, link->subject, link->serial, 0, packet->length, packet->index);
	if (unlikely(!connection || connection->deaf)) {
		spend(link, packet);
		return;
	}
	/* Without rdma_notify(), behind which rdma_destroy_id() can block for 70 s. */
	if (unlikely(!connection->established))
		connection_establish(connection);

	bool credit = completion->wc_flags & IBV_WC_WITH_IMM;

	if (likely(!credit && check_packet(connection, packet))) {
		trace_event(PACKET_IN, connection->subject, connection->serial, 0, packet->length,
			    connection->expected);
		connection->expected++;
		connection->untaken++;
		packet->from = connection;
		packet->next = NULL;
		*link->arrived_end = packet;
		link->arrived_end = &packet->next;
		return;
	}
	if (completion->opcode == IBV_WC_RECV_RDMA_WITH_IMM && !link->device->quirks.reports_psns) {
		connection->reach++;
	} else if (!credit || packet->length ||
		   !take_credit(connection, be32toh(completion->imm_data))) {
		log_warn("a peer sent a malformed packet of %u bytes in the place of number %u",
			 packet->length, connection->expected);
		connection_fail(connection, -EPROTO);
		connection->error = -EPROTO;
		connection->deaf = true;
	} else if (be32toh(completion->imm_data) & IMMEDIATE_RETIRE) {
		retire_agree(connection);
	}
	spend(link, packet);
}

bool verbs_peek(struct link *base, struct frame *frame)
{
	struct verbs_link *link = link_of(base);
	struct buffer *packet = link->arrived;

	if (!packet)
		return false;
	frame->owner = packet->from->base.owner;
	frame->bytes = packet->bytes + link->offset + FRAME_PREFIX;
	frame->length = frame_length(packet, link->offset);
	return true;
}

void verbs_consume(struct link *base)
{
	struct verbs_link *link = link_of(base);
	struct buffer *packet = link->arrived;
	struct verbs_connection *connection = packet->from;

	link->offset += FRAME_PREFIX + frame_length(packet, link->offset);
	if (link->offset < packet->length)
		return;
	link->offset = sizeof(struct packet_header);
	link->arrived = packet->next;
	if (!link->arrived)
		link->arrived_end = &link->arrived;
	spend(link, packet);
	connection->untaken--;
	if (unlikely(distance(connection->advertised, ++connection->consumed) >= CREDITS / 2)) {
		connection->credit_due = true;
		post_waiting(connection);
	}
}

void receive_discard(struct verbs_connection *connection)
{
	struct verbs_link *link = connection->link;
	struct buffer **place = &link->arrived;

	if (link->arrived && link->arrived->from == connection)
		link->offset = sizeof(struct packet_header);
	while (*place) {
		struct buffer *packet = *place;

		if (packet->from == connection) {
			*place = packet->next;
			spend(link, packet);
		} else {
			place = &packet->next;
		}
	}
	link->arrived_end = place;
}

/*
 * Some adapters never return the buffer that a queue pair was filling when it failed. They take
 * buffers in order, so one that a later one has overtaken is either lost or being filled. It is
 * lost if no queue pair is left, or if it was overtaken long ago.
 */
void receive_recover_lost(struct verbs_link *link)
{
	uint64_t now = clock_now();

	if (!link->srq || !link->device->quirks.loses_receives ||
	    (link->qps.count && now - link->suspect_time < LOST_AFTER))
		return;

	uint64_t before = link->qps.count ? link->suspect_turn : link->latest_turn;

	link->suspect_turn = link->latest_turn;
	link->suspect_time = now;
	for (unsigned int i = 0; i < link->receive_count; i++)
		if (link->receive_buffers[i]->posted && link->receive_buffers[i]->turn < before)
			receive_complete(link, NULL, &(struct ibv_wc){.wr_id = i});
}
