/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Judges an access that the adapter has carried out, and reports it to the application. */
#include "proto/rma/target.h"
#include "proto/rma/target_access.h"

static int judge_notice(struct peer *peer, const struct wire_notice *frame,
			const struct segments *segments)
{
	/* It has been sent again after a break, and the writes before it may not have run. */
	if (frame->timing == NOTICE_CUT_OFF)
		return ECONNRESET;
	for (size_t i = 0; i < segments->count; i++)
		for (size_t j = 0; j < WIRE_HOLDS_MAX; j++)
			if (grant_was_stale(peer, frame->grants[j], &segments->items[i]))
				return ESTALE;
	return 0;
}

/* Leaves the segments whose regions are still those that the access met. 0 or -ENOMEM. */
static int drop_closed(struct peer *peer, const struct wire_notice *frame,
		       struct segments *segments)
{
	uint32_t count = 0;

	for (size_t i = 0; i < segments->count; i++) {
		struct exposure *exposure = NULL;
		int error = exposure_find(peer->engine, segments->items[i].key, &exposure);
		bool open = !error;

		if (error == -FI_ENOMEM)
			return -ENOMEM;
		for (size_t j = 0; open && j < WIRE_HOLDS_MAX; j++)
			open = !grant_is_outdated(peer, frame->grants[j], &exposure->view.region);
		if (open)
			segments->items[count++] = segments->items[i];
	}
	segments->count = count;
	return 0;
}

int target_on_notice(struct peer *peer, const struct wire_notice *frame, struct payload payload)
{
	const struct wire_access *access = &frame->access;
	uint8_t last = access->head.flags & WIRE_LAST;
	bool write = frame->right == TERM_WRITE;
	struct segments segments;
	uint64_t length;

	if (!parse(access, &payload, &segments, &length))
		return -EPROTO;

	uint64_t beacon = grants_review(peer->engine->worker);
	int verdict = judge_notice(peer, frame, &segments);
	struct wire_noted noted = {{{WIRE_NOTED, last, verdict}, access->id}, beacon};

	if (!verdict && last) {
		if (drop_closed(peer, frame, &segments))
			return -ENOMEM;
		count_regions(peer->engine, &segments, write);
		announce(peer, FI_RMA | (write ? FI_REMOTE_WRITE : FI_REMOTE_READ),
			 write ? access->head.flags : 0, access->data, length);
	}
	reply_send(peer, &noted, sizeof(noted));
	return 0;
}
