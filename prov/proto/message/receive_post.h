/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Posts a receive. One that needs only a place in the queue is inlined into libfabric's call. */
#pragma once

#include "proto/message/receive.h"

/* Without the lock. */
ssize_t inbox_receive_buffer_slowly(struct inbox *inbox, void *buffer, size_t length,
				    fi_addr_t address, uint64_t tag, uint64_t ignore,
				    uint64_t flags, void *context);

void receive_trace_post(struct inbox *inbox, const struct receive *receive, fi_addr_t address);

/* Returns false, having done nothing, if the receive needs more than a place in the queue. */
ALWAYS_INLINE bool receive_post_plainly(struct inbox *inbox, void *buffer, size_t length,
					fi_addr_t address, uint64_t tag, uint64_t ignore,
					uint64_t flags, void *context)
{
	bool tagged = flags & FI_TAGGED;
	uint64_t source = MATCH_ANY_SOURCE;

	if (address != FI_ADDR_UNSPEC && inbox->directed) {
		source = (uintptr_t)routes_peek(&inbox->sources, address);
		if (unlikely(!source))
			return false;
	}
	if (unlikely(flags & RECEIVE_SPECIAL || (ssize_t)length < 0 ||
		     !list_empty(&inbox->unexpected[tagged].entries) || !inbox->receives.free))
		return false;

	struct receive *receive = pool_get(&inbox->receives);

	receive->match.tag = tag;
	receive->match.ignore = tagged ? ignore : UINT64_MAX;
	receive->match.source = source;
	receive->room = (ssize_t)length;
	receive->flags = flags;
	receive->context = context;
	receive->iov[0].iov_base = buffer;
	receive_enqueue(inbox, receive, flags);
	if (tracing())
		receive_trace_post(inbox, receive, address);
	return true;
}

/* inbox_receive() into one buffer. Without the lock. */
ALWAYS_INLINE ssize_t inbox_receive_buffer(struct inbox *inbox, void *buffer, size_t length,
					   fi_addr_t address, uint64_t tag, uint64_t ignore,
					   uint64_t flags, void *context)
{
	if (likely(lock_try_biased(inbox->lock))) {
		bool posted = receive_post_plainly(inbox, buffer, length, address, tag, ignore,
						   flags, context);

		lock_release_biased(inbox->lock);
		if (likely(posted))
			return 0;
	}
	return inbox_receive_buffer_slowly(inbox, buffer, length, address, tag, ignore, flags,
					   context);
}
