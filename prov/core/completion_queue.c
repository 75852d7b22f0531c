/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* A completion queue's slow paths: growth, errors and wake-ups. */
#include "core/completion_queue.h"

#include <stdlib.h>

#include "base/log.h"

#define FIRST_CAPACITY 256

/* Stand in for what there was no memory to record. */
static struct completion_error overrun = {.error = FI_EOVERRUN};
static struct completion_error no_memory = {.error = FI_ENOMEM};

static void free_failure(struct completion_error *failure)
{
	if (failure != &overrun && failure != &no_memory)
		free(failure);
}

static struct completion_slot *allocate_slots(size_t capacity)
{
	return aligned_alloc(CACHE_LINE,
			     align_up((capacity + 1) * sizeof(struct completion_slot), CACHE_LINE));
}

int completion_queue_open(struct completion_queue *queue, bool descriptor, struct waker *set)
{
	*queue = (struct completion_queue){.capacity = FIRST_CAPACITY,
					   .slots = allocate_slots(FIRST_CAPACITY)};
	if (!queue->slots)
		return log_error(-FI_ENOMEM, "out of memory for a completion queue");

	int error = waker_open(&queue->waker, descriptor, set);

	if (error)
		free(queue->slots);
	else
		lock_open(&queue->lock);
	return error;
}

void completion_queue_close(struct completion_queue *queue)
{
	for (size_t i = queue->begin; i < queue->end; i++)
		free_failure(queue->slots[i].failure);
	free(queue->slots);
	waker_close(&queue->waker);
	lock_close(&queue->lock);
}

/* Moves the entries to the front, of a larger array unless that frees half of this one. */
static void make_room(struct completion_queue *queue)
{
	size_t count = completion_queue_count(queue);
	struct completion_slot *old = queue->slots;
	struct completion_slot *larger =
		count > queue->capacity / 2 ? allocate_slots(2 * queue->capacity) : NULL;

	memmove(larger ? larger : old, old + queue->begin, count * sizeof(*old));
	store_relaxed(&queue->begin, 0);
	store_relaxed(&queue->end, count);
	if (larger) {
		queue->slots = larger;
		queue->capacity *= 2;
		free(old);
	}
}

static void append(struct completion_queue *queue, struct completion_slot slot)
{
	lock_acquire(&queue->lock);
	if (load_relaxed(&queue->end) >= queue->capacity)
		make_room(queue);

	size_t end = load_relaxed(&queue->end);

	if (end >= queue->capacity) {
		log_warn("out of memory with %zu completions unread: one is lost", end);
		free_failure(slot.failure);
		slot = (struct completion_slot){.failure = &overrun};
	}
	if (end <= queue->capacity) {
		queue->slots[end] = slot;
		queue->failures += slot.failure != NULL;
		store_relaxed(&queue->end, end + 1);
	}
	if (!queue->limit)
		waker_wake(&queue->waker);
	queue->limit = queue->capacity;
	lock_release(&queue->lock);
}

void completion_queue_write_slowly(struct completion_queue *queue, struct completion completion)
{
	append(queue, (struct completion_slot){completion, NULL});
}

void completion_queue_write_error(struct completion_queue *queue,
				  const struct completion *completion, int error, size_t overflow,
				  const struct address *unknown_source)
{
	struct completion_error *failure = malloc(sizeof(*failure));

	if (failure) {
		*failure = (struct completion_error){.error = error, .overflow = overflow};
		if (unknown_source)
			failure->unknown_source = *unknown_source;
	}
	append(queue, (struct completion_slot){*completion, failure ? failure : &no_memory});
}

bool completion_queue_read_error(struct completion_queue *queue, struct completion *completion,
				 struct completion_error *error)
{
	lock_acquire(&queue->lock);

	bool found = queue->failures;

	if (found) {
		struct completion_slot *first = queue->slots + queue->begin;
		struct completion_slot *slot = first;

		while (!slot->failure)
			slot++;
		*completion = slot->completion;
		*error = *slot->failure;
		free_failure(slot->failure);
		memmove(first + 1, first, (size_t)(slot - first) * sizeof(*slot));
		queue->failures--;
		completion_queue_advance(queue, queue->begin + 1);
	}
	lock_release(&queue->lock);
	return found;
}

void completion_queue_arm(struct completion_queue *queue, bool descriptor)
{
	lock_acquire(&queue->lock);
	queue->limit = 0;
	if (descriptor)
		waker_arm_descriptor(&queue->waker);
	lock_release(&queue->lock);
}

bool completion_queue_holds(struct completion_queue *queue, size_t count)
{
	lock_acquire(&queue->lock);

	bool holds = completion_queue_count(queue) >= count || queue->failures;

	lock_release(&queue->lock);
	return holds;
}

void completion_queue_wake(struct completion_queue *queue)
{
	lock_acquire(&queue->lock);
	waker_wake(&queue->waker);
	lock_release(&queue->lock);
}
