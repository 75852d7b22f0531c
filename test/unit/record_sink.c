/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* The callback and the writing threads of the record pool's tests. */
#include "record_sink.h"

static void receive(const void *bytes, size_t count, void *argument)
{
	const struct record *records = bytes;
	struct sink *sink = argument;

	sink->faults += atomic_exchange(&sink->inside, true) + !count;
	while (sink->held)
		usleep(200);
	if (sink->delay_microseconds)
		usleep(sink->delay_microseconds);
	for (size_t i = 0; i < count; i++) {
		sink->faults += records[i].number < sink->next[records[i].writer];
		sink->next[records[i].writer] = records[i].number + 1;
		if (sink->records + i < RECORDS_KEPT)
			sink->numbers[sink->records + i] = records[i].number;
	}
	if (sink->inspect)
		sink->inspect(sink, records, count);
	sink->inside = false;
	sink->calls++;
	sink->records += count;
}

void sink_open(struct sink *sink, size_t capacity, struct fi_weft_pool_attr attr)
{
	attr.record_size = sizeof(struct record);
	attr.buffer_size = capacity * sizeof(struct record);
	attr.pointer_offset = offsetof(struct record, payload);
	attr.callback = receive;
	attr.argument = sink;
	cr_assert_eq(record_pool_open(&attr, &sink->pool), 0);
}

void sink_close(struct sink *sink)
{
	sink->held = false;
	cr_assert_eq(record_pool_close(sink->pool), 0);
	cr_assert_eq(sink->faults, 0);
}

size_t write_records(struct sink *sink, uint32_t writer, uint32_t first, size_t count)
{
	size_t written = 0;

	for (uint32_t i = 0; i < count; i++)
		written +=
			!record_pool_write(sink->pool, &(struct record){writer, first + i, NULL});
	return written;
}

static void *write_all(void *argument)
{
	struct writer *writer = argument;

	for (uint32_t i = 0; i < writer->count; i++)
		writer->written += write_records(writer->sink, writer->id, i, 1);
	return NULL;
}

void writer_start(struct writer *writer, struct sink *sink, uint32_t id, size_t count)
{
	*writer = (struct writer){.sink = sink, .id = id, .count = count};
	cr_assert_eq(pthread_create(&writer->thread, NULL, write_all, writer), 0);
}

size_t writer_join(struct writer *writer)
{
	cr_assert_eq(pthread_join(writer->thread, NULL), 0);
	return writer->written;
}
