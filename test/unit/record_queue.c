/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* What a pool does when it is full, called from its callback, or inherited by a child. */
#include "record_sink.h"

#define POLICY(name) ((struct fi_weft_pool_attr){.policy = FI_WEFT_POOL_##name, .buffer_count = 3})

static size_t buffers_allocated(struct sink *sink)
{
	size_t count = 0;

	pthread_mutex_lock(&sink->pool->mutex);
	list_for_each (&sink->pool->writers, struct record_writer, writer, node)
		count += writer->buffer_count;
	pthread_mutex_unlock(&sink->pool->mutex);
	return count;
}

Test(record_queue, blocking_is_the_default_and_loses_nothing)
{
	struct sink sink = {.held = true};
	struct writer writer;

	sink_open(&sink, 10, (struct fi_weft_pool_attr){0});
	writer_start(&writer, &sink, 0, 1000);
	wait_until(writer.written >= 40 && sink.inside);
	/* A writer that failed to block would use this time to go on. */
	usleep(20000);
	cr_assert_eq(writer.written, 40);
	sink.held = false;
	cr_assert_eq(writer_join(&writer), 1000);
	cr_assert_eq(buffers_allocated(&sink), 4);
	cr_assert_eq(record_pool_lost(sink.pool), 0);
	sink_close(&sink);
	cr_assert_eq(sink.records, 1000);
}

Test(record_queue, dropping_keeps_the_oldest_and_counts_the_rest)
{
	struct sink sink = {.held = true};

	sink_open(&sink, 10, POLICY(DROP));
	cr_assert_eq(write_records(&sink, 0, 0, 100), 30);
	cr_assert_eq(record_pool_write(sink.pool, &(struct record){0}), -FI_EAGAIN);
	cr_assert_eq(record_pool_lost(sink.pool), 71);
	cr_assert_eq(buffers_allocated(&sink), 3);
	sink.held = false;
	cr_assert_eq(record_pool_flush(sink.pool), 0);
	cr_assert_eq(sink.records, 30);
	cr_assert_eq(sink.numbers[29], 29);
	cr_assert_eq(write_records(&sink, 0, 100, 30), 30);
	sink_close(&sink);
	cr_assert_eq(sink.records, 60);
}

Test(record_queue, overwriting_keeps_the_latest_and_what_the_callback_has)
{
	struct sink sink = {.held = true};

	sink_open(&sink, 10, POLICY(OVERWRITE));
	write_records(&sink, 0, 0, 11);
	wait_until(sink.inside);
	cr_assert_eq(write_records(&sink, 0, 11, 89), 89);
	cr_assert_eq(record_pool_lost(sink.pool), 70);
	cr_assert_eq(buffers_allocated(&sink), 3);
	sink_close(&sink);
	cr_assert_eq(sink.records, 30);
	for (uint32_t i = 0; i < 30; i++)
		cr_assert_eq(sink.numbers[i], i < 10 ? i : 70 + i);
}

Test(record_queue, a_full_thread_costs_the_others_nothing)
{
	struct sink sink = {.held = true};
	struct writer writer;

	sink_open(&sink, 10, POLICY(DROP));
	cr_assert_eq(write_records(&sink, 0, 0, 100), 30);
	writer_start(&writer, &sink, 1, 30);
	cr_assert_eq(writer_join(&writer), 30);
	sink_close(&sink);
}

Test(record_queue, every_record_is_delivered_or_counted_under_any_policy)
{
	for (int policy = FI_WEFT_POOL_BLOCK; policy <= FI_WEFT_POOL_OVERWRITE; policy++) {
		struct sink sink = {0};
		struct writer writers[4];

		sink_open(&sink, 7,
			  (struct fi_weft_pool_attr){.policy = policy, .buffer_count = 2});
		for (uint32_t i = 0; i < ARRAY_SIZE(writers); i++)
			writer_start(&writers[i], &sink, i, 3000);
		for (size_t i = 0; i < ARRAY_SIZE(writers); i++) {
			cr_assert_eq(record_pool_flush(sink.pool), 0);
			writer_join(&writers[i]);
		}
		cr_assert_eq(record_pool_flush(sink.pool), 0);
		cr_assert_eq(sink.records + record_pool_lost(sink.pool), 12000);
		sink_close(&sink);
	}
}

Test(record_queue, threads_that_come_and_go_reuse_their_memory)
{
	struct sink sink = {0};
	struct writer writer;

	sink_open(&sink, 10, POLICY(BLOCK));
	for (uint32_t i = 0; i < WRITERS_MAX; i++) {
		writer_start(&writer, &sink, i, 25);
		writer_join(&writer);
	}
	cr_assert_leq(buffers_allocated(&sink), 3);
	sink_close(&sink);
	cr_assert_eq(sink.records, 25 * WRITERS_MAX);
}

Test(record_queue, writers_share_no_lock_and_no_cache_line)
{
	struct sink sink = {0};
	struct writer writer;

	sink_open(&sink, 10, POLICY(BLOCK));
	write_records(&sink, 0, 0, 1);
	writer_start(&writer, &sink, 1, 1);
	writer_join(&writer);
	pthread_mutex_lock(&sink.pool->mutex);
	cr_assert_eq(write_records(&sink, 0, 1, 9), 9);
	list_for_each (&sink.pool->writers, struct record_writer, each, node)
		cr_assert_eq(((uintptr_t)each | (uintptr_t)each->current) % CACHE_LINE, 0);
	pthread_mutex_unlock(&sink.pool->mutex);
	cr_assert_eq(buffers_allocated(&sink), 2);
	sink_close(&sink);
}

static struct sink other;

static void call_back_in(struct sink *sink, const struct record *records, size_t count)
{
	sink->faults += record_pool_write(sink->pool, records) != -EDEADLK;
	sink->faults += record_pool_write_payload(sink->pool, records, "", 1) != -EDEADLK;
	sink->faults += record_pool_flush(sink->pool) != -EDEADLK;
	sink->faults += record_pool_close(sink->pool) != -EDEADLK;
	sink->faults += record_pool_write(other.pool, records) != -EDEADLK;
	sink->faults += record_pool_flush(other.pool) != -EDEADLK;
}

Test(record_queue, a_callback_that_writes_or_flushes_gets_an_error)
{
	struct sink sink = {.inspect = call_back_in};

	sink_open(&other, 2, POLICY(BLOCK));
	sink_open(&sink, 2, POLICY(BLOCK));
	cr_assert_eq(write_records(&sink, 0, 0, 20), 20);
	sink_close(&sink);
	sink_close(&other);
	cr_assert_eq(sink.records, 20);
}

static bool use_inherited_pool(void)
{
	return record_pool_write(other.pool, &(struct record){0}) == -FI_EOPBADSTATE &&
	       record_pool_flush(other.pool) == -FI_EOPBADSTATE && !record_pool_close(other.pool) &&
	       !other.calls;
}

Test(record_queue, a_forked_child_does_not_disturb_the_parent)
{
	other.held = true;
	sink_open(&other, 10, POLICY(BLOCK));
	write_records(&other, 0, 0, 15);
	wait_until(other.inside);
	pthread_mutex_lock(&other.pool->mutex);
	cr_assert(holds_in_child(use_inherited_pool));
	pthread_mutex_unlock(&other.pool->mutex);
	write_records(&other, 0, 15, 5);
	sink_close(&other);
	cr_assert_eq(other.records, 20);
	cr_assert_eq(other.calls, 2);
}

Test(record_queue, unloading_releases_a_blocked_writer)
{
	struct sink sink = {.delay_microseconds = 1000};
	struct writer writer;

	sink_open(&sink, 2, POLICY(BLOCK));
	writer_start(&writer, &sink, 0, 200000);
	wait_until(sink.calls);
	record_pool_stop_all();
	cr_assert_lt(writer_join(&writer), 200000);
	sink_close(&sink);
}

static void *write_until_refused(void *argument)
{
	struct sink *sink = argument;

	while (!record_pool_write(sink->pool, &(struct record){0}))
		continue;
	return NULL;
}

Test(record_queue, unloading_may_come_at_any_point_of_a_write)
{
	for (int round = 0; round < (THREAD_SANITIZER ? 50 : 500); round++) {
		struct sink sink = {0};
		pthread_t threads[4];

		sink_open(&sink, 2, POLICY(BLOCK));
		for (size_t i = 0; i < ARRAY_SIZE(threads); i++)
			cr_assert_eq(pthread_create(&threads[i], NULL, write_until_refused, &sink),
				     0);
		wait_until(sink.calls >= ARRAY_SIZE(threads));
		record_pool_stop_all();
		for (size_t i = 0; i < ARRAY_SIZE(threads); i++)
			cr_assert_eq(pthread_join(threads[i], NULL), 0);
		cr_assert_eq(record_pool_close(sink.pool), 0);
	}
}
