/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Tests of core/completion_queue and of its waker. */
#include "core/completion_queue.h"

#include <poll.h>

#include "unit.h"

#define MANY 20000

static ssize_t take(struct completion_queue *queue, struct completion *entries, size_t count)
{
	lock_acquire(&queue->lock);

	ssize_t taken = completion_queue_take(queue, entries, sizeof(*entries), count, NULL);

	lock_release(&queue->lock);
	return taken;
}

static void put(struct completion_queue *queue, uint64_t number)
{
	completion_queue_write(queue, &(struct completion){.data = number});
}

static bool is_signalled(struct waker *waker)
{
	return poll(&(struct pollfd){.fd = waker->fd, .events = POLLIN}, 1, 0);
}

Test(completion_queue, it_keeps_the_order_while_it_grows_and_moves_its_entries)
{
	uint64_t seed = 1, written = 0, read = 0;
	struct completion_queue queue;
	struct completion entries[8];

	cr_assert_eq(completion_queue_open(&queue, false, NULL), 0);
	while (read < MANY) {
		for (uint64_t n = draw(&seed, 12); n && written < MANY; n--)
			put(&queue, written++);

		ssize_t taken = take(&queue, entries, 1 + draw(&seed, 8));

		for (ssize_t i = 0; i < taken; i++)
			if (entries[i].data != read++)
				cr_assert_fail("entry %lu is out of order", (long)read - 1);
	}
	cr_assert(queue.capacity > 256);
	cr_assert_eq(take(&queue, entries, 1), -FI_EAGAIN);
	completion_queue_close(&queue);
}

Test(completion_queue, an_error_stops_a_read_and_can_be_taken_from_behind_successes)
{
	struct completion_queue queue;
	struct completion_error error;
	struct completion entries[4];

	cr_assert_eq(completion_queue_open(&queue, false, NULL), 0);
	for (int i = 0; i < 6; i += 2) {
		put(&queue, i);
		completion_queue_write_error(&queue, &(struct completion){.data = i + 1}, FI_ETRUNC,
					     7, NULL);
	}
	cr_assert(completion_queue_holds(&queue, 100));
	cr_assert(completion_queue_read_error(&queue, entries, &error));
	cr_assert(entries[0].data == 1 && error.error == FI_ETRUNC && error.overflow == 7);
	cr_assert_eq(take(&queue, entries, 4), 2);
	cr_assert(entries[0].data == 0 && entries[1].data == 2);
	cr_assert_eq(take(&queue, entries, 4), -FI_EAVAIL);
	completion_queue_close(&queue);
}

Test(completion_queue, only_the_first_write_after_arming_rings_it_and_its_set)
{
	struct completion_queue queue;
	struct waker set;

	cr_assert_eq(waker_open(&set, true, NULL), 0);
	cr_assert_eq(completion_queue_open(&queue, true, &set), 0);
	put(&queue, 0);
	cr_assert(is_signalled(&queue.waker) && is_signalled(&set));
	completion_queue_arm(&queue, true);
	cr_assert(!is_signalled(&queue.waker));

	uint32_t ticket = waker_ticket(&queue.waker);

	put(&queue, 1);
	put(&queue, 2);
	cr_assert(is_signalled(&queue.waker));
	cr_assert_eq(waker_ticket(&queue.waker), ticket + 1);
	cr_assert(waker_sleep(&queue.waker, ticket, CLOCK_NEVER));
	completion_queue_close(&queue);
	waker_close(&set);
}

static void *put_many(void *queue)
{
	for (uint64_t i = 0; i < MANY; i++)
		put(queue, i);
	return NULL;
}

Test(completion_queue, a_sleeping_reader_misses_no_write, .timeout = 300)
{
	struct completion_queue queue;
	struct completion entries[64];
	pthread_t writer;

	cr_assert_eq(completion_queue_open(&queue, false, NULL), 0);
	cr_assert_eq(pthread_create(&writer, NULL, put_many, &queue), 0);
	for (uint64_t read = 0; read < MANY;) {
		uint32_t ticket = waker_ticket(&queue.waker);

		completion_queue_arm(&queue, false);

		ssize_t taken = take(&queue, entries, ARRAY_SIZE(entries));

		if (taken <= 0)
			waker_sleep(&queue.waker, ticket, CLOCK_NEVER);
		else if (entries[taken - 1].data != (read += taken) - 1)
			cr_assert_fail("an entry before %lu is lost", (long)read);
	}
	pthread_join(writer, NULL);
	completion_queue_close(&queue);
}
