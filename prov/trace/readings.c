/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Keeps each recording thread's counters until it exits. */
#include "trace/readings.h"

#include <pthread.h>
#include <stdlib.h>

#include "base/list.h"
#include "base/log.h"
#include "trace/event.h"
#include "trace/file.h"

_Static_assert(PMU_EVENTS_MAX <= TRACE_COUNTERS_MAX, "a file can name every counter");

struct reader {
	struct pmu_thread *counters; /* NULL if they could not be opened */
	pthread_t thread;
	struct list node;
};

static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
static struct list readers = LIST_INITIALIZER(readers);
static pthread_key_t key;
static size_t counter_count;

static void close_reader(struct reader *reader)
{
	list_remove(&reader->node);
	pmu_thread_close(reader->counters);
	free(reader);
}

/* The tracer may have closed the reader just now, so it is looked for. */
static void thread_exits(void *unused)
{
	pthread_mutex_lock(&mutex);
	list_for_each_safe (&readers, struct reader, reader, node)
		if (pthread_equal(reader->thread, pthread_self()))
			close_reader(reader);
	pthread_mutex_unlock(&mutex);
}

bool readings_open(const char *names)
{
	counter_count = pmu_select(names);
	if (counter_count && pthread_key_create(&key, thread_exits)) {
		log_alert("cannot record FI_WEFT_PMU: no thread-specific key is left");
		counter_count = 0;
	}
	for (uint32_t i = 0; i < counter_count; i++)
		trace_file_name(TRACE_BLOCK_COUNTER, i, 0, pmu_name(i));
	return counter_count;
}

static struct reader *open_reader(void)
{
	struct reader *reader = malloc(sizeof(*reader));

	if (!reader || pthread_setspecific(key, reader)) {
		free(reader);
		return NULL;
	}
	*reader = (struct reader){.counters = pmu_thread_open(), .thread = pthread_self()};
	pthread_mutex_lock(&mutex);
	list_append(&readers, &reader->node);
	pthread_mutex_unlock(&mutex);
	return reader;
}

size_t readings_take(struct fi_weft_event events[PMU_EVENTS_MAX])
{
	struct reader *reader = pthread_getspecific(key);
	uint64_t values[PMU_EVENTS_MAX];

	if (!reader)
		reader = open_reader();
	if (!reader || !reader->counters)
		return 0;
	pmu_thread_read(reader->counters, values);
	for (uint32_t i = 0; i < counter_count; i++)
		events[i] = (struct fi_weft_event){
			.type = TRACE_COUNTER, .size = values[i], .number = i};
	return counter_count;
}

void readings_close(bool release)
{
	pthread_key_delete(key);
	pthread_mutex_lock(&mutex);
	if (release)
		list_for_each_safe (&readers, struct reader, reader, node)
			close_reader(reader);
	pthread_mutex_unlock(&mutex);
}

void readings_disown_in_child(void)
{
	pthread_mutex_init(&mutex, NULL);
	list_init(&readers);
}
