/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Tells the application of an outcome: the counter first, and then the queue. */
#pragma once

#include "base/iov.h"
#include "core/completion_queue.h"
#include "core/counter.h"
#include "proto/state/wire.h"

/* The queue and the counter may be NULL. flags are the operation's. */
ALWAYS_INLINE void report_success(struct completion_queue *queue, struct counter *counter,
				  uint64_t flags, const struct completion *completion)
{
	if (unlikely(counter))
		counter_add(counter, 1);
	if (flags & FI_COMPLETION && likely(queue))
		completion_queue_write(queue, completion);
}

static inline void report_error(struct completion_queue *queue, struct counter *counter,
				const struct completion *completion, int error, size_t overflow)
{
	if (counter)
		counter_add_error(counter, 1);
	if (queue)
		completion_queue_write_error(queue, completion, error, overflow, NULL);
}

ALWAYS_INLINE uint64_t received_flags(uint8_t wire_flags)
{
	return FI_RECV | (wire_flags & WIRE_TAGGED ? FI_TAGGED : FI_MSG) |
	       (wire_flags & WIRE_HAS_DATA ? FI_REMOTE_CQ_DATA : 0);
}

ALWAYS_INLINE uint8_t wire_flags_of(uint64_t flags)
{
	return (flags & FI_TAGGED ? WIRE_TAGGED : 0) |
	       (flags & FI_REMOTE_CQ_DATA ? WIRE_HAS_DATA : 0);
}
