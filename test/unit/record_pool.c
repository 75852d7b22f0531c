/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* What a pool delivers, and when: runs, payloads and flushes. */
#include <stdio.h>
#include <string.h>

#include "record_sink.h"

#define RECORD sizeof(struct record)
#define DEFAULTS ((struct fi_weft_pool_attr){0})

static char payloads[RECORDS_KEPT][16 * RECORD];
static const char *pointers[RECORDS_KEPT];
static const char *runs[RECORDS_KEPT];

static void keep_payloads(struct sink *sink, const struct record *records, size_t count)
{
	for (size_t i = 0; i < count; i++) {
		uint32_t number = records[i].number;

		runs[number] = (const char *)records;
		pointers[number] = records[i].payload;
		if (records[i].payload)
			(void)snprintf(payloads[number], sizeof(*payloads), "%s",
				       records[i].payload);
	}
}

/* A text of "length" bytes with its NUL, in memory that the next call overwrites. */
static const char *write_text(struct sink *sink, uint32_t number, size_t length)
{
	static char text[sizeof(*payloads)];

	memset(text, 'a' + (int)number, length - 1);
	text[length - 1] = '\0';
	cr_assert_eq(record_pool_write_payload(sink->pool, &(struct record){.number = number}, text,
					       length),
		     0);
	memset(text, '?', sizeof(text) - 1);
	return text;
}

static void assert_text(uint32_t number, size_t length)
{
	cr_assert_eq(strlen(payloads[number]), length - 1);
	cr_assert_eq(strspn(payloads[number], (char[]){(char)('a' + number), 0}), length - 1);
}

/* Without waiting for the pool's thread: a buffer gets its ticket from its writer. */
static uint64_t handed_over(struct sink *sink)
{
	pthread_mutex_lock(&sink->pool->mutex);

	uint64_t tickets = sink->pool->tickets;

	pthread_mutex_unlock(&sink->pool->mutex);
	return tickets;
}

Test(record_pool, fifty_threads_behind_a_slow_callback_give_only_full_buffers)
{
	struct sink sink = {.delay_microseconds = 20};
	struct writer writers[50];

	sink_open(&sink, 10, DEFAULTS);
	for (uint32_t i = 0; i < ARRAY_SIZE(writers); i++)
		writer_start(&writers[i], &sink, i, 1000);
	for (size_t i = 0; i < ARRAY_SIZE(writers); i++)
		cr_assert_eq(writer_join(&writers[i]), 1000);
	cr_assert_eq(record_pool_flush(sink.pool), 0);
	cr_assert_eq(sink.records, 50000);
	cr_assert_eq(sink.calls, 5000);
	cr_assert_eq(record_pool_lost(sink.pool), 0);
	sink_close(&sink);
}

Test(record_pool, a_run_is_never_empty)
{
	struct sink sink = {0};

	sink_open(&sink, 4, DEFAULTS);
	cr_assert_eq(record_pool_flush(sink.pool), 0);
	write_records(&sink, 0, 0, 4);
	cr_assert_eq(record_pool_flush(sink.pool), 0);
	cr_assert_eq(record_pool_flush(sink.pool), 0);
	sink_close(&sink);
	cr_assert_eq(sink.calls, 1);
}

Test(record_pool, a_payload_is_copied_into_its_records_buffer)
{
	struct sink sink = {.inspect = keep_payloads};

	sink_open(&sink, 8, DEFAULTS);
	write_text(&sink, 0, 5);
	write_records(&sink, 0, 1, 1);
	write_text(&sink, 2, 21);
	sink_close(&sink);
	cr_assert_eq(sink.calls, 1);
	assert_text(0, 5);
	assert_text(2, 21);
	cr_assert_null(pointers[1]);
	cr_assert(pointers[2] >= runs[2] + 3 * RECORD && pointers[2] + 21 <= runs[2] + 8 * RECORD);
}

Test(record_pool, an_exact_fit_delivers_nothing_yet)
{
	struct sink sink = {.inspect = keep_payloads};

	sink_open(&sink, 4, DEFAULTS);
	write_text(&sink, 0, 3 * RECORD);
	cr_assert_eq(handed_over(&sink), 0);
	write_records(&sink, 0, 1, 1);
	write_text(&sink, 2, 2 * RECORD);
	cr_assert_eq(handed_over(&sink), 1);
	sink_close(&sink);
	cr_assert_eq(sink.calls, 2);
	assert_text(0, 3 * RECORD);
	assert_text(2, 2 * RECORD);
}

Test(record_pool, a_record_and_its_payload_are_never_split)
{
	struct sink sink = {.inspect = keep_payloads};

	sink_open(&sink, 4, DEFAULTS);
	write_records(&sink, 0, 0, 1);
	write_text(&sink, 1, 2 * RECORD + 1);
	wait_until(sink.records);
	cr_assert_eq(sink.records, 1);
	sink_close(&sink);
	cr_assert_eq(sink.calls, 2);
	assert_text(1, 2 * RECORD + 1);
	cr_assert(pointers[1] > runs[1] && pointers[1] < runs[1] + 4 * RECORD);
}

Test(record_pool, a_huge_payload_is_delivered_in_place_before_the_write_returns)
{
	for (int policy = FI_WEFT_POOL_BLOCK; policy <= FI_WEFT_POOL_OVERWRITE; policy++) {
		struct sink sink = {.inspect = keep_payloads, .delay_microseconds = 1000};

		sink_open(&sink, 4, (struct fi_weft_pool_attr){.policy = policy});
		write_records(&sink, 0, 0, 1);

		const char *text = write_text(&sink, 1, 3 * RECORD + 1);

		cr_assert_eq(sink.records, 2);
		cr_assert_eq(pointers[1], text);
		assert_text(1, 3 * RECORD + 1);
		sink_close(&sink);
	}
}

Test(record_pool, a_flush_delivers_what_an_exited_thread_wrote)
{
	struct sink sink = {.delay_microseconds = 1000};
	struct writer writer;

	sink_open(&sink, 10, DEFAULTS);
	writer_start(&writer, &sink, 1, 3);
	writer_join(&writer);
	cr_assert_eq(handed_over(&sink), 0);
	cr_assert_eq(record_pool_flush(sink.pool), 0);
	cr_assert_eq(sink.records, 3);
	cr_assert(!sink.inside);
	sink_close(&sink);
}

Test(record_pool, a_flush_delivers_what_running_threads_wrote_before_it)
{
	struct sink sink = {0};
	struct writer writers[3];

	sink_open(&sink, 97, DEFAULTS);
	for (uint32_t i = 0; i < ARRAY_SIZE(writers); i++)
		writer_start(&writers[i], &sink, i, 20000);
	for (size_t written = 0; written < 60000;) {
		written = writers[0].written + writers[1].written + writers[2].written;
		cr_assert_eq(record_pool_flush(sink.pool), 0);
		if (sink.records < written)
			cr_assert_fail("a flush left records behind");
	}
	for (size_t i = 0; i < ARRAY_SIZE(writers); i++)
		writer_join(&writers[i]);
	sink_close(&sink);
	cr_assert_eq(sink.records, 60000);
}

Test(record_pool, buffers_go_out_full_again_after_a_flush)
{
	struct sink sink = {0};

	sink_open(&sink, 10, DEFAULTS);
	write_records(&sink, 0, 0, 3);
	cr_assert_eq(record_pool_flush(sink.pool), 0);
	write_records(&sink, 0, 3, 20);
	sink_close(&sink);
	cr_assert_eq(sink.calls, 3);
}

Test(record_pool, an_interval_flushes_by_itself)
{
	struct sink sink = {0};

	sink_open(&sink, 10, (struct fi_weft_pool_attr){.flush_milliseconds = 1});
	write_records(&sink, 0, 0, 3);
	wait_until(sink.records == 3);
	sink_close(&sink);
}

static void ignore(const void *records, size_t count, void *argument)
{
}

Test(record_pool, bad_arguments_are_refused_by_name)
{
	static const struct {
		struct fi_weft_pool_attr attr;
		const char *message;
	} cases[] = {
		{{.record_size = 8, .buffer_size = 8}, "callback"},
		{{.buffer_size = 8, .callback = ignore}, "record_size is 0"},
		{{.record_size = 9, .buffer_size = 8, .callback = ignore}, "buffer_size 8"},
		{{.record_size = 8, .buffer_size = SIZE_MAX, .callback = ignore}, "at most"},
		{{8, 8, .buffer_count = 1, .callback = ignore}, "buffer_count"},
		{{8, 8, .policy = 3, .callback = ignore}, "policy"},
	};
	struct fi_weft_pool_attr attr = {8, 64, .pointer_offset = 1, .callback = ignore};
	struct fi_weft_pool *pool = NULL;

	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		capture_begin();
		cr_assert_eq(record_pool_open(&cases[i].attr, &pool), -FI_EINVAL);
		cr_assert(strstr(capture_end(), cases[i].message), "case %zu", i);
		cr_assert_null(pool);
	}
	cr_assert_eq(record_pool_open(&attr, &pool), 0);
	capture_begin();
	cr_assert_eq(record_pool_write(pool, NULL), -FI_EINVAL);
	cr_assert_eq(record_pool_write(NULL, "1234567"), -FI_EINVAL);
	cr_assert_eq(record_pool_flush(NULL), -FI_EINVAL);
	cr_assert_eq(record_pool_close(NULL), -FI_EINVAL);
	cr_assert_eq(record_pool_write_payload(pool, "1234567", NULL, 1), -FI_EINVAL);
	cr_assert_eq(record_pool_write_payload(pool, "1234567", "", 1), -FI_EINVAL);
	cr_assert(strstr(capture_end(), "offset 1"));
	cr_assert_eq(record_pool_close(pool), 0);
}
