/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Takes receives from posted to complete. */
#pragma once

#include "proto/state/peer.h"

#define RECEIVE_SPECIAL (FI_PEEK | FI_CLAIM | FI_DISCARD | FI_MULTI_RECV)

/* Fills in the fields that the fast path leaves out. */
void receive_widen(struct receive *receive);
/* Whether a posted receive can take a message of that length, if only by truncating it. */
bool receive_fits(const struct receive *receive, size_t length);
/*
 * Gives a posted receive to a message: returns itself, off the queue, or a slice of it. The inbox's
 * pool of receives has been reserved.
 */
struct receive *receive_match(struct peer *peer, struct receive *receive,
			      const struct envelope *envelope);
/* Takes a multi-receive buffer off the queue, and releases it once no message is filling it. */
void receive_retire(struct inbox *inbox, struct engine *engine, struct receive *receive);
/* Reports it, with a positive error or 0, and frees it. */
void receive_finish(struct peer *peer, struct receive *receive, const struct envelope *envelope,
		    int error);
/* Reports a posted receive that no message has matched, and frees it. */
void receive_cancel(struct inbox *inbox, struct receive *receive);
void receives_cancel_all(struct inbox *inbox);
/* Whether a posted receive has it as its own counter. */
bool receives_use_counter(struct inbox *inbox, const struct counter *counter);

static inline uintptr_t receive_id(const struct receive *receive)
{
	return (uintptr_t)(receive->whole ? receive->whole : receive);
}

ALWAYS_INLINE void receive_enqueue(struct inbox *inbox, struct receive *receive, uint64_t flags)
{
	posted_queue_add(&inbox->posted[!!(flags & FI_TAGGED)], &receive->match);
	add_unshared(&inbox->statistics->receives_posted, 1);
}

/* For the trace. A shared context takes receives while it has no engine. */
static inline struct trace_subject receive_subject(const struct engine *engine)
{
	return engine ? engine->subject : (struct trace_subject){0};
}
