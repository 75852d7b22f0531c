/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * Past the limit, a sender is asked to keep its payloads until they are matched. Its envelopes
 * still come, so every posted receive gets its message. Only when envelopes, injects and the
 * shortest messages have filled a reserve as well must those who hold much of it wait.
 */
#include "proto/message/budget.h"

#include "base/log.h"
#include "base/settings.h"
#include "proto/state/reply.h"

#define RESERVE (256 * MIB)
/* A peer that holds no more than this is never paused for the backlog of others. */
#define PEER_SHARE (64 * KIB)
/* Far more than any link holds, and than a sender posts between two polls. */
#define OVERRUN_MAX (64 * MIB)

static bool is_past(const struct inbox *inbox, size_t reserve)
{
	size_t used = inbox->unexpected_bytes;

	return used > reserve && used - reserve > settings.unexpected_limit;
}

static void set_throttle(struct peer *peer, enum throttle throttle)
{
	struct peer_receive *rx = &peer->rx;

	rx->throttle = throttle;
	rx->overrun = 0;
	list_detach(&rx->throttled_node);
	if (throttle)
		list_append(&peer->engine->inbox->throttled, &rx->throttled_node);
	if (!rx->throttle_queued)
		rx->throttle_queued = reply_open_first(peer, REPLY_THROTTLE);
}

bool budget_tell(struct peer *peer)
{
	struct wire_head *frame = (struct wire_head *)peer_reserve(peer, sizeof(*frame));

	if (!frame)
		return false;
	*frame = (struct wire_head){WIRE_THROTTLE, 0, peer->rx.throttle};
	peer_commit(peer, sizeof(*frame), false);
	peer->rx.throttle_queued = false;
	return true;
}

bool budget_admits(struct peer *peer, const struct envelope *envelope, bool eager)
{
	struct peer_receive *rx = &peer->rx;
	size_t payload = eager ? envelope->length : 0;

	if (likely(!rx->throttle) || (rx->throttle == THROTTLE_ANNOUNCE && payload <= INJECT_SIZE))
		return true;
	rx->overrun += sizeof(struct message) + payload;
	if (rx->overrun <= OVERRUN_MAX)
		return true;
	return log_error(false,
			 "%s has sent %zu MiB of unmatched messages since it was asked not to",
			 peer_name(peer).text, rx->overrun / MIB);
}

void budget_charge(struct peer *peer, size_t bytes)
{
	struct inbox *inbox = peer->engine->inbox;

	peer->rx.unexpected_bytes += bytes;
	inbox->unexpected_bytes += bytes;
	if (likely(!is_past(inbox, 0)))
		return;

	enum throttle throttle = is_past(inbox, RESERVE) && peer->rx.unexpected_bytes > PEER_SHARE
					 ? THROTTLE_PAUSE
					 : THROTTLE_ANNOUNCE;

	if (throttle <= peer->rx.throttle)
		return;
	if (throttle == THROTTLE_PAUSE && inbox->warned < throttle)
		log_alert("unmatched messages take %zu MiB, far past FI_WEFT_UNEXPECTED_LIMIT: the "
			  "next ones from %s, and from other such senders, wait until some are "
			  "received",
			  inbox->unexpected_bytes / MIB, peer_name(peer).text);
	else if (inbox->warned < throttle)
		log_warn(
			"unmatched messages have reached FI_WEFT_UNEXPECTED_LIMIT (%" PRIu64
			" bytes): further payloads stay with their senders until they are received",
			settings.unexpected_limit);
	inbox->warned = max_size(inbox->warned, throttle);
	set_throttle(peer, throttle);
}

static void ease_all(struct inbox *inbox, enum throttle throttle)
{
	struct list peers = LIST_INITIALIZER(peers);

	list_splice(&peers, &inbox->throttled);
	list_for_each_safe (&peers, struct peer, peer, rx.throttled_node)
		set_throttle(peer, throttle);
}

/* Each step back is taken well below the step up, so that a sender is not told at every message. */
void budget_refund(struct peer *peer, size_t bytes)
{
	struct inbox *inbox = peer->engine->inbox;
	bool was_deep = is_past(inbox, RESERVE / 4 * 3);

	peer->rx.unexpected_bytes -= bytes;
	inbox->unexpected_bytes -= bytes;
	if (likely(list_empty(&inbox->throttled)))
		return;
	if (inbox->unexpected_bytes <= settings.unexpected_limit / 4 * 3)
		ease_all(inbox, THROTTLE_NONE);
	else if (was_deep && !is_past(inbox, RESERVE / 4 * 3))
		ease_all(inbox, THROTTLE_ANNOUNCE);
	else if (peer->rx.throttle == THROTTLE_PAUSE && peer->rx.unexpected_bytes <= PEER_SHARE / 2)
		set_throttle(peer, THROTTLE_ANNOUNCE);
}

void budget_forget(struct peer *peer)
{
	peer->rx.throttle = THROTTLE_NONE;
	peer->rx.throttle_queued = false;
	list_detach(&peer->rx.throttled_node);
}
