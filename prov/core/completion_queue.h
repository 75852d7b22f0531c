/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * Completions and errors, in the order in which they were written. The queue grows rather than
 * overflows. It starts again at its first slot whenever it has been emptied, so that a reader who
 * keeps up touches few cache lines.
 */
#pragma once

#include <rdma/fabric.h>

#include "base/address.h"
#include "base/lock.h"
#include "core/waker.h"

/* It begins as every one of libfabric's entry formats does. */
struct completion {
	void *context;
	uint64_t flags;
	size_t length;
	void *buffer;
	uint64_t data;
	uint64_t tag;
	fi_addr_t source;
};

struct completion_error {
	int error; /* positive */
	size_t overflow;
	struct address unknown_source; /* of family 0 unless FI_SOURCE_ERR applies */
};

struct completion_slot {
	struct completion completion;
	/* NULL for a success. */
	struct completion_error *failure;
};

struct completion_queue {
	struct completion_slot *slots;
	_Atomic size_t begin;
	_Atomic size_t end; /* 0 exactly when the queue is empty */
	size_t limit;	    /* writes from here on are slow: the capacity, or 0 while armed */
	struct lock lock;
	size_t capacity; /* one more slot is kept for reporting an overrun */
	size_t failures;
	struct waker waker;
};

/* The last two arguments are waker_open()'s. */
int completion_queue_open(struct completion_queue *queue, bool descriptor, struct waker *set);
void completion_queue_close(struct completion_queue *queue);
/* By value, so that the fast path need not keep its completion in memory. */
void completion_queue_write_slowly(struct completion_queue *queue, struct completion completion);
void completion_queue_write_error(struct completion_queue *queue,
				  const struct completion *completion, int error, size_t overflow,
				  const struct address *unknown_source);
/* Takes the oldest error, even from behind successes. */
bool completion_queue_read_error(struct completion_queue *queue, struct completion *completion,
				 struct completion_error *error);
/* Makes the next write fire the waker, and with "descriptor" signal that too. Look again after. */
void completion_queue_arm(struct completion_queue *queue, bool descriptor);
/* Whether the queue holds an error, or at least "count" entries. */
bool completion_queue_holds(struct completion_queue *queue, size_t count);
void completion_queue_wake(struct completion_queue *queue);

ALWAYS_INLINE void completion_queue_write(struct completion_queue *queue,
					  const struct completion *completion)
{
	if (likely(lock_try_biased(&queue->lock))) {
		size_t end = load_relaxed(&queue->end);

		if (likely(end < queue->limit)) {
			queue->slots[end] = (struct completion_slot){*completion, NULL};
			store_relaxed(&queue->end, end + 1);
			lock_release_biased(&queue->lock);
			return;
		}
		lock_release_biased(&queue->lock);
	}
	completion_queue_write_slowly(queue, *completion);
}

ALWAYS_INLINE bool completion_queue_is_empty(struct completion_queue *queue)
{
	return !load_relaxed(&queue->end);
}

/* Only a hint, unless the lock is held. */
ALWAYS_INLINE size_t completion_queue_count(struct completion_queue *queue)
{
	return load_relaxed(&queue->end) - load_relaxed(&queue->begin);
}

/* With the lock held. */
ALWAYS_INLINE void completion_queue_advance(struct completion_queue *queue, size_t begin)
{
	if (begin == load_relaxed(&queue->end)) {
		begin = 0;
		store_relaxed(&queue->end, 0);
	}
	store_relaxed(&queue->begin, begin);
}

/*
 * With the lock held: copies the first "size" bytes of up to "count" completions. Returns how
 * many, -FI_EAVAIL if an error comes first, or -FI_EAGAIN. sources may be NULL.
 */
ALWAYS_INLINE ssize_t completion_queue_take(struct completion_queue *queue, void *entries,
					    size_t size, size_t count, fi_addr_t *sources)
{
	lock_assert_held(&queue->lock);

	size_t begin = load_relaxed(&queue->begin);
	size_t held = load_relaxed(&queue->end) - begin;
	const struct completion_slot *slots = queue->slots + begin;

	if (unlikely(!held))
		return -FI_EAGAIN;
	if (unlikely(slots->failure))
		return -FI_EAVAIL;
	if (unlikely(!count))
		return 0;
	count = min_size(count, held);

	size_t taken = 0;

	do {
		memcpy((char *)entries + taken * size, &slots[taken].completion, size);
		if (sources)
			sources[taken] = slots[taken].completion.source;
	} while (++taken < count && likely(!slots[taken].failure));
	completion_queue_advance(queue, begin + taken);
	return (ssize_t)taken;
}
