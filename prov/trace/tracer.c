/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Sends each event where it is wanted: to a stream or a flight recording, and to subscribers. */
#include "trace/tracer.h"

#include <rdma/fi_errno.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/log.h"
#include "base/parse.h"
#include "base/settings.h"
#include "trace/file.h"
#include "trace/flight.h"
#include "trace/idle.h"
#include "trace/packing.h"
#include "trace/readings.h"
#include "trace/record_pool.h"
#include "trace/schema.h"
#include "trace/statistics.h"
#include "trace/subscribers.h"

#define STREAM_BUFFER_SIZE (512 * KIB)
#define STREAM_BUFFER_COUNT 8
#define STREAM_PACKED_SIZE (STREAM_BUFFER_SIZE / sizeof(struct fi_weft_event) * PACKED_EVENT_MAX)
/* A job that hangs shows its last events this soon. */
#define STREAM_FLUSH_MILLISECONDS 100

/* A store that misses the cache holds up the later ones, which may be a message's. */
#define PREFETCH_DISTANCE (8 * CACHE_LINE)
/* What FI_WEFT_TRACE and FI_WEFT_PMU mean by "yes". */
#define DEFAULT_DIRECTORY "weft-trace"
#define DEFAULT_COUNTERS "cycles,instructions"

enum route {
	ROUTE_STREAM = 1,
	ROUTE_FLIGHT = 2,
	ROUTE_SUBSCRIBERS = 4,
	/* Not destinations, but they rule out the fast path too. */
	ROUTE_SYSTEM_CLOCK = 8,
	ROUTE_COUNTERS = 16,
};

atomic_bool trace_active;

/* Each bit is set after what it needs is ready. */
static _Atomic unsigned int routes;
static pthread_mutex_t routes_mutex = PTHREAD_MUTEX_INITIALIZER;

static pthread_mutex_t life_mutex = PTHREAD_MUTEX_INITIALIZER;
static bool started;
static bool counting;
static struct fi_weft_pool *stream;
static uint8_t *packed; /* for the stream's thread */
static __thread uint32_t thread_id;
static __thread struct idle_account idle_account;

static void change_routes(unsigned int add, unsigned int remove)
{
	pthread_mutex_lock(&routes_mutex);

	unsigned int now = (routes | add) & ~(remove | ROUTE_SUBSCRIBERS);

	routes = now | (subscribers_exist() ? ROUTE_SUBSCRIBERS : 0);
	trace_active = routes & (ROUTE_STREAM | ROUTE_FLIGHT | ROUTE_SUBSCRIBERS);
	pthread_mutex_unlock(&routes_mutex);
}

static uint32_t this_thread(void)
{
	if (!thread_id)
		thread_id = (uint32_t)gettid();
	return thread_id;
}

static void write_to_file(unsigned int now, const struct fi_weft_event *events, size_t count)
{
	if (now & ROUTE_STREAM)
		record_pool_write_run(stream, events, count * sizeof(*events));
	else
		flight_write(events, count);
}

static void stamp_and_write(unsigned int now, struct fi_weft_event *events, size_t count)
{
	for (size_t i = 0; i < count; i++) {
		events[i].thread = this_thread();
		events[i].time = ticks_stamp();
	}
	if (count)
		write_to_file(now, events, count);
}

/* Before each post and each completion, so that the difference is the operation's. */
static void record_counters(unsigned int now, unsigned int type)
{
	struct fi_weft_event events[PMU_EVENTS_MAX];

	if (type <= TRACE_ATOMIC_POST || type == TRACE_COMPLETE)
		stamp_and_write(now, events, readings_take(events));
}

static void record_idle(unsigned int now, enum trace_idle_state state)
{
	struct fi_weft_event events[IDLE_EVENTS_MAX];

	if (now & (ROUTE_STREAM | ROUTE_FLIGHT))
		stamp_and_write(now, events, idle_note(&idle_account, state, events));
}

void trace_record_idle(enum trace_idle_state state)
{
	if (state == TRACE_IDLE_ASLEEP || ticks_now() - idle_account.event_at >= idle_least)
		record_idle(routes, state);
}

/* The first event is followed by its text, if it is a mark. */
static void publish(struct fi_weft_event *events, size_t count, const char *text)
{
	unsigned int now = routes;

	events->thread = this_thread();
	record_idle(now, TRACE_IDLE_ENDED);
	if (now & ROUTE_COUNTERS)
		record_counters(now, events->type);
	if (now & (ROUTE_STREAM | ROUTE_FLIGHT)) {
		events->time = ticks_stamp();
		write_to_file(now, events, count);
	}
	if (now & ROUTE_SUBSCRIBERS) {
		events->time = clock_now();
		subscribers_write(events, text);
	}
}

ALWAYS_INLINE void fill(struct fi_weft_event *event, enum trace_type type,
			struct trace_subject subject, uint64_t operation, uint64_t tag,
			uint64_t size, uint32_t number)
{
	event->operation = operation;
	event->tag = tag;
	event->size = size;
	/* One store for the subject: the type takes the place of its unused byte. */
	memcpy(&event->peer, &subject, sizeof(subject));
	event->type = (uint8_t)type;
	event->number = number;
}

_Static_assert(offsetof(struct fi_weft_event, type) - offsetof(struct fi_weft_event, peer) ==
		       offsetof(struct trace_subject, unused),
	       "an event holds a subject");

static NOINLINE void record_slowly(enum trace_type type, struct trace_subject subject,
				   uint64_t operation, uint64_t tag, uint64_t size, uint32_t number)
{
	struct fi_weft_event event;

	fill(&event, type, subject, operation, tag, size, number);
	if (!trace_type_is_compound(type) || !(routes & (ROUTE_SUBSCRIBERS | ROUTE_COUNTERS))) {
		publish(&event, 1, NULL);
		return;
	}
	for (size_t i = 0; i < TRACE_PARTS; i++) {
		struct fi_weft_event part = trace_event_part(&event, i);

		publish(&part, 1, NULL);
	}
}

/*
 * Another thread's event comes before a post only through a lock, which orders the clock too.
 * Whoever records RECEIVED knows whether the sender may be such a thread.
 */
ALWAYS_INLINE bool needs_barrier(enum trace_type type)
{
	return type > TRACE_ATOMIC_POST && !trace_type_is_compound(type);
}

/* Returns false if the event needs the slow path after all. */
ALWAYS_INLINE bool stamp(struct fi_weft_event *event, enum trace_type type, uint32_t thread)
{
	prefetch_for_writing((char *)event + PREFETCH_DISTANCE);
	event->thread = thread;
	event->time = needs_barrier(type) ? ticks_read_processor() : ticks_read_early();
	return idle_note_quickly(&idle_account, event->time);
}

void trace_record(enum trace_type type, struct trace_subject subject, uint64_t operation,
		  uint64_t tag, uint64_t size, uint32_t number)
{
	/* Pairs with the store in change_routes(). */
	unsigned int now = load_acquire(&routes);
	const size_t bytes = sizeof(struct fi_weft_event);

	if (now == ROUTE_STREAM) {
		struct record_writer *writer = record_pool_writer(stream);
		struct record_buffer *buffer = writer ? writer->current : NULL;

		if (likely(buffer && record_buffer_fits(buffer, bytes) &&
			   stamp(record_buffer_end(buffer), type, writer->thread))) {
			fill(record_buffer_end(buffer), type, subject, operation, tag, size,
			     number);
			record_buffer_commit(buffer, bytes);
			return;
		}
	} else if (now == ROUTE_FLIGHT) {
		struct flight_block *block = pthread_getspecific(flight_key);

		if (likely(flight_block_fits(block, bytes) &&
			   stamp(flight_block_end(block), type, block->header.thread))) {
			fill(flight_block_end(block), type, subject, operation, tag, size, number);
			flight_block_commit(block, bytes);
			return;
		}
	}
	record_slowly(type, subject, operation, tag, size, number);
}

int trace_mark(const char *text)
{
	struct fi_weft_event events[2 + FI_WEFT_MARK_MAX / sizeof(struct fi_weft_event)];
	size_t length = text ? strnlen(text, FI_WEFT_MARK_MAX + 1) : 0;
	size_t count = 1 + trace_text_slots(length);

	if (!text || length > FI_WEFT_MARK_MAX)
		return log_error(-FI_EINVAL, "a mark is a text of at most %d bytes",
				 FI_WEFT_MARK_MAX);
	if (!load_relaxed(&trace_active))
		return 0;
	memset(events, 0, count * sizeof(*events));
	events->type = TRACE_MARK;
	events->size = length;
	memcpy(events + 1, text, length);
	publish(events, count, text);
	return 0;
}

int trace_flush(void)
{
	int error = subscribers_flush();

	return !error && (routes & ROUTE_STREAM) ? record_pool_flush(stream) : error;
}

static void disown_in_child(void)
{
	pthread_mutex_init(&routes_mutex, NULL);
	pthread_mutex_init(&life_mutex, NULL);
	trace_active = false;
	routes = 0;
	started = false;
	counting = false;
	stream = NULL;
	thread_id = 0;
	idle_account = (struct idle_account){0};
	trace_file_disown_in_child();
	flight_disown_in_child();
	readings_disown_in_child();
	subscribers_disown_in_child();
}

static void register_fork_handler(void)
{
	pthread_atfork(NULL, NULL, disown_in_child);
}

static void register_fork_handlers(void)
{
	static pthread_once_t once = PTHREAD_ONCE_INIT;

	pthread_once(&once, register_fork_handler);
}

int trace_subscribe(fi_weft_subscriber *callback, void *argument)
{
	register_fork_handlers();

	int error = subscribers_add(callback, argument);

	change_routes(0, 0);
	return error;
}

int trace_unsubscribe(fi_weft_subscriber *callback, void *argument)
{
	int error = subscribers_remove(callback, argument);

	change_routes(0, 0);
	return error;
}

static void write_stream(const void *events, size_t count, void *unused)
{
	if (!trace_file_append(TRACE_BLOCK_PACKED, packed, packing_write(packed, events, count)))
		change_routes(0, ~0U);
}

static bool open_stream(void)
{
	struct fi_weft_pool_attr attr = {.record_size = sizeof(struct fi_weft_event),
					 .buffer_size = STREAM_BUFFER_SIZE,
					 .buffer_count = STREAM_BUFFER_COUNT,
					 .flush_milliseconds = STREAM_FLUSH_MILLISECONDS,
					 .callback = write_stream};

	if (!packed)
		packed = malloc(STREAM_PACKED_SIZE);
	if (!packed || record_pool_open(&attr, &stream)) {
		log_alert("cannot trace: out of memory or threads");
		return false;
	}
	stream->open_to_callbacks = true;
	return true;
}

/* A setting that takes a text, and that people also use as a switch. NULL if it is off. */
static const char *unless_off(const char *text, const char *for_yes)
{
	uint64_t unused;
	bool on;

	if (!*text || parse_choice(text, "none|disable|disabled", &unused))
		return NULL;
	if (!parse_bool(text, &on))
		return text;
	return on ? for_yes : NULL;
}

static void start_file(const char *directory, const char *counters)
{
	bool flight = settings.trace_mode == SETTING_TRACE_FLIGHT;

#ifdef WEFT_NO_TRACE_POINTS
	log_alert("this weft was built with --disable-trace-points: its traces hold only marks");
#endif
	if (!trace_file_open(directory, flight ? TRACE_FLAG_FLIGHT : 0) ||
	    !(flight ? flight_open(settings.trace_size) : open_stream()))
		return;
	idle_configure();
	counting = counters && readings_open(counters);
	change_routes((flight ? ROUTE_FLIGHT : ROUTE_STREAM) | (counting ? ROUTE_COUNTERS : 0) |
			      (ticks_from_processor ? 0 : ROUTE_SYSTEM_CLOCK),
		      0);
	/* So that a preemption before the first event is not taken for work. */
	record_idle(routes, TRACE_IDLE_ENDED);
}

void trace_start(void)
{
	const char *directory = unless_off(settings.trace, DEFAULT_DIRECTORY);
	const char *counters = unless_off(settings.pmu, DEFAULT_COUNTERS);

	register_fork_handlers();
	pthread_mutex_lock(&life_mutex);
	if (!started && directory)
		start_file(directory, counters);
	else if (!started && counters)
		log_alert("FI_WEFT_PMU records into a trace: set FI_WEFT_TRACE=DIR too");
	started = true;
	pthread_mutex_unlock(&life_mutex);
}

void trace_stop(void)
{
	/* At exit(), threads may be recording yet on endpoints that were left open. */
	bool release = !statistics_in_use() && !record_pool_in_callback();

	pthread_mutex_lock(&life_mutex);

	bool flight = routes & ROUTE_FLIGHT;

	change_routes(0, ~0U);
	if (stream)
		record_pool_flush(stream);
	/* The application's callbacks may rely on what it has torn down by now. */
	record_pool_stop_all();
	if (flight)
		flight_close(release);
	if (counting)
		readings_close(release);
	counting = false;
	trace_file_close(record_pool_lost(stream));
	if (release) {
		subscribers_close();
		change_routes(0, 0);
		if (stream)
			record_pool_close(stream);
		stream = NULL;
		free(packed);
		packed = NULL;
	}
	started = false;
	pthread_mutex_unlock(&life_mutex);
}
