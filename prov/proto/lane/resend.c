/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* A link keeps its frames until they have arrived, so they are copied here only after a break. */
#include "proto/lane/resend.h"

#include <stdlib.h>

#include "proto/state/reply.h"

struct kept_frame {
	struct list node;
	size_t length;
	uint8_t bytes[];
};

/* A NOTICE that was to follow its writes now says nothing of them: they may not have run. */
static void part_from_writes(uint8_t *frame)
{
	struct wire_notice *notice = (struct wire_notice *)frame;

	if (*frame == WIRE_NOTICE && notice->timing == NOTICE_EARLY)
		notice->timing = NOTICE_CUT_OFF;
}

static bool keep(struct list *position, const struct frame *frame)
{
	struct kept_frame *kept = malloc(sizeof(*kept) + frame->length);

	if (!kept)
		return false;
	kept->length = frame->length;
	part_from_writes(memcpy(kept->bytes, frame->bytes, frame->length));
	list_append(position, &kept->node);
	return true;
}

bool resend_collect(struct lane *lane)
{
	struct peer *peer = lane->peer;
	/* What an earlier lane has left over was to come behind these. */
	struct list *position = peer->lanes->resend.next;
	struct frame frame;

	while (lane->connection->type->next_unarrived(lane->connection, &frame))
		if (*(const uint8_t *)frame.bytes != WIRE_PATHS && !keep(position, &frame))
			return false;
	list_for_each (&peer->tx.replies, struct reply, reply, node)
		if (reply->kind == REPLY_FRAME)
			part_from_writes(reply->frame.bytes);
	return true;
}

void resend_move(struct peer *peer)
{
	struct lanes *lanes = peer->lanes;
	struct connection *connection = lanes->main->connection;

	if (list_empty(&lanes->resend) || lanes->main->state != LANE_OPEN || peer->fault)
		return;
	list_for_each_safe (&lanes->resend, struct kept_frame, kept, node) {
		void *room = connection->type->reserve(connection, kept->length);

		if (!room)
			break;
		memcpy(room, kept->bytes, kept->length);
		connection->type->commit(connection, kept->length, true);
		peer_note_step(peer);
		list_remove(&kept->node);
		free(kept);
	}
	connection->type->push(lanes->main->link->link);
	if (list_empty(&lanes->resend))
		peer_set_timer(peer, 0);
	else
		peer_stall(peer);
}

void resend_clear(struct lanes *lanes)
{
	list_for_each_safe (&lanes->resend, struct kept_frame, kept, node)
		free(kept);
	list_init(&lanes->resend);
}
