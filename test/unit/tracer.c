/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* The tracer's files, read back with the command's reader, and its subscribers. */
#include <ftw.h>
#include <pthread.h>
#include <rdma/fi_errno.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/wait.h>

#include "base/lock.h"
#include "base/settings.h"
#include "trace/flight.h"
#include "trace/statistics.h"
#include "trace/subscribers.h"
#include "trace/tracer.h"
#include "unit.h"
#include "weft/trace/open.h"
#include "weft/trace/replay.h"

#define THREADS 4
#define BLOCK_EVENTS (sizeof((struct flight_block){0}.bytes) / sizeof(struct fi_weft_event))

static char directory[256];

/* The tests' events count up in their size, and have their thread's number as their tag. */
static struct found {
	uint64_t count[THREADS];
	uint64_t next[THREADS];
	uint64_t gaps;
	uint64_t marks;
	char mark[FI_WEFT_MARK_MAX + 1];
	bool has_start;
	bool has_end;
} found;

static void configure(uint64_t mode, uint64_t size)
{
	const char *base = getenv("TMPDIR");

	(void)snprintf(directory, sizeof(directory), "%s/weft-XXXXXX", base ? base : "/tmp");
	cr_assert(mkdtemp(directory));
	settings_load(NULL);
	settings.trace = directory;
	settings.trace_mode = mode;
	settings.trace_size = size;
}

static int remove_one(const char *path, const struct stat *status, int kind, struct FTW *place)
{
	return remove(path);
}

static void remove_directory(void)
{
	nftw(directory, remove_one, 4, FTW_DEPTH | FTW_PHYS);
}

TestSuite(tracer, .fini = remove_directory);

static void record(uint64_t thread, uint64_t first, uint64_t count)
{
	for (uint64_t i = first; i < first + count; i++)
		if (tracing())
			trace_record(TRACE_CACHE_HIT, (struct trace_subject){0}, 0, thread, i, 0);
}

static void *record_many(void *thread)
{
	record((uintptr_t)thread, 0, 20000);
	return NULL;
}

static void record_in_threads(void)
{
	pthread_t threads[THREADS];

	for (uintptr_t i = 0; i < THREADS; i++)
		cr_assert_eq(pthread_create(&threads[i], NULL, record_many, (void *)i), 0);
	for (size_t i = 0; i < THREADS; i++)
		pthread_join(threads[i], NULL);
}

static void take(const struct fi_weft_event *event)
{
	if (event->type == TRACE_MARK) {
		memcpy(found.mark, event->text, event->size + 1);
		found.marks++;
		return;
	}
	if (event->type != TRACE_CACHE_HIT)
		return;
	found.gaps += found.count[event->tag]++ && event->size != found.next[event->tag];
	found.next[event->tag] = event->size + 1;
}

static bool take_step(const struct step *step, void *unused)
{
	take(&step->event);
	return true;
}

/* Returns the reader's warnings. */
static const char *read_back(void)
{
	struct trace trace;

	found = (struct found){0};
	capture_begin();

	bool good = trace_open(&trace, (char *[]){directory, NULL}) &&
		    trace_replay(&trace, take_step, NULL);
	const char *warnings = capture_end();

	cr_assert(good, "%s", warnings);
	cr_assert_eq(trace.processes.count, 1);
	found.has_start = ((struct process *)trace.processes.items[0])->has_start;
	found.has_end = ((struct process *)trace.processes.items[0])->has_end;
	trace_free(&trace);
	cr_assert_eq(found.gaps, 0);
	return warnings;
}

Test(tracer, a_stream_holds_every_event_of_every_thread)
{
	configure(SETTING_TRACE_STREAM, 0);
	trace_start();
	record_in_threads();
	trace_stop();
	cr_assert_str_empty(read_back());
	cr_assert(found.has_start && found.has_end);
	for (size_t i = 0; i < THREADS; i++)
		cr_assert_eq(found.count[i], 20000);
}

Test(tracer, a_stream_shows_its_last_events_without_being_asked)
{
	configure(SETTING_TRACE_STREAM, 0);
	trace_start();
	record(0, 0, 3);
	wait_until(read_back() && found.count[0] == 3);
	cr_assert(!found.has_end);
	trace_stop();
}

static struct lock turn;

static void *record_in_turn(void *next)
{
	for (int i = 0; i < 20000; i++) {
		lock_acquire(&turn);
		record(0, (*(uint64_t *)next)++, 1);
		lock_release(&turn);
	}
	return NULL;
}

Test(tracer, events_under_one_lock_are_read_in_their_order)
{
	pthread_t threads[THREADS];
	uint64_t next = 0;

	configure(SETTING_TRACE_STREAM, 0);
	lock_open(&turn);
	trace_start();
	for (size_t i = 0; i < THREADS; i++)
		cr_assert_eq(pthread_create(&threads[i], NULL, record_in_turn, &next), 0);
	for (size_t i = 0; i < THREADS; i++)
		pthread_join(threads[i], NULL);
	trace_stop();
	read_back();
	cr_assert_eq(found.count[0], 20000 * THREADS);
}

Test(tracer, marks_of_every_length_come_back)
{
	char text[FI_WEFT_MARK_MAX + 2] = "";

	configure(SETTING_TRACE_STREAM, 0);
	trace_start();
	for (size_t length = 0; length <= FI_WEFT_MARK_MAX; length++) {
		cr_assert_eq(trace_mark(text), 0);
		record(0, length, 1);
		text[length] = (char)('a' + length % 26);
	}
	capture_begin();
	cr_assert_eq(trace_mark(text), -FI_EINVAL);
	cr_assert_eq(trace_mark(NULL), -FI_EINVAL);
	cr_assert(strstr(capture_end(), "at most 1024 bytes"));
	trace_stop();
	read_back();
	text[FI_WEFT_MARK_MAX] = '\0';
	cr_assert_eq(found.marks, FI_WEFT_MARK_MAX + 1);
	cr_assert_str_eq(found.mark, text);
}

Test(tracer, a_flight_recording_survives_a_kill)
{
	int status;

	configure(SETTING_TRACE_FLIGHT, 8 * FLIGHT_BLOCK_SIZE);

	pid_t child = fork();

	if (!child) {
		trace_start();
		record(0, 0, 100000);
		trace_mark("last words");
		kill(getpid(), SIGKILL);
	}
	cr_assert_eq(waitpid(child, &status, 0), child);
	cr_assert(WIFSIGNALED(status));
	cr_assert(strstr(read_back(), "has no end"));
	cr_assert(!found.has_start);
	cr_assert_eq(found.next[0], 100000);
	cr_assert(found.count[0] > 6 * BLOCK_EVENTS && found.count[0] <= 8 * BLOCK_EVENTS);
	cr_assert_str_eq(found.mark, "last words");
}

Test(tracer, a_flight_recording_has_no_gaps_whichever_thread_wrote)
{
	configure(SETTING_TRACE_FLIGHT, 16 * FLIGHT_BLOCK_SIZE);
	trace_start();
	record_in_threads();
	trace_stop();
	cr_assert_str_empty(read_back());
	cr_assert_gt(found.count[0] + found.count[1] + found.count[2] + found.count[3], 0);
	for (size_t i = 0; i < THREADS; i++)
		cr_assert(!found.count[i] || found.next[i] == 20000);
}

static void *record_all_blocks_but_one(void *unused)
{
	record(1, 0, 7 * BLOCK_EVENTS);
	return NULL;
}

Test(tracer, a_slow_threads_block_is_not_the_next_to_be_overwritten)
{
	pthread_t thread;

	configure(SETTING_TRACE_FLIGHT, 8 * FLIGHT_BLOCK_SIZE);
	trace_start();
	record(0, 0, BLOCK_EVENTS);
	cr_assert_eq(pthread_create(&thread, NULL, record_all_blocks_but_one, NULL), 0);
	pthread_join(thread, NULL);
	record(0, BLOCK_EVENTS, 1);
	trace_stop();
	read_back();
	/* A recorded preemption costs a second block, and the event that ended that block. */
	cr_assert_geq(found.count[1], 5 * BLOCK_EVENTS - 1);
}

/* The limit on a file's size fails a write as a full disk does, or else kills with SIGXFSZ. */
static const char *trace_within(rlim_t bytes)
{
	struct rlimit limit;

	getrlimit(RLIMIT_FSIZE, &limit);
	capture_begin();
	setrlimit(RLIMIT_FSIZE, &(struct rlimit){bytes, limit.rlim_max});
	trace_start();
	record(0, 0, 400000);
	trace_flush();

	bool stopped = !tracing();

	trace_stop();
	setrlimit(RLIMIT_FSIZE, &limit);

	const char *warning = capture_end();

	cr_assert(stopped);
	cr_assert(strstr(warning, "tracing stops, the job goes on"), "%s", warning);
	cr_assert_eq(strchr(warning, '\n'), strrchr(warning, '\n'));
	return warning;
}

Test(tracer, a_stream_without_room_stops_with_one_warning)
{
	configure(SETTING_TRACE_STREAM, 0);
	trace_within(MIB);
	cr_assert(strstr(read_back(), "has no end"));
	cr_assert_gt(found.count[0], 10000);
}

Test(tracer, a_flight_recording_without_room_never_starts)
{
	configure(SETTING_TRACE_FLIGHT, 2 * MIB);
	cr_assert(strstr(trace_within(MIB), "FI_WEFT_TRACE_SIZE"));
	cr_assert_eq(rmdir(directory), 0);
}

Test(tracer, a_directory_that_cannot_be_made_is_named)
{
	settings_load(NULL);
	settings.trace = "/dev/null/trace";
	cr_assert(strstr(trace_within(MIB), "cannot create /dev/null/trace/"));
}

static void start_in_directory(const char *trace, const char *pmu)
{
	settings.trace = trace;
	settings.pmu = pmu;
	cr_assert_eq(chdir(directory), 0);
	capture_begin();
	trace_start();
}

Test(tracer, every_way_to_say_no_leaves_tracing_off)
{
	static const char *const words[] = {"0",     "no", "off",  "False",
					    " OFF ", "n",  "none", "disabled"};

	configure(SETTING_TRACE_STREAM, 0);
	for (size_t i = 0; i < ARRAY_SIZE(words); i++) {
		start_in_directory(words[i], words[i]);
		cr_assert(!tracing(), "with '%s'", words[i]);
		trace_stop();
		cr_assert_str_empty(capture_end());
	}
	cr_assert_eq(rmdir(directory), 0);
}

Test(tracer, yes_traces_into_a_default_directory_and_no_names_no_counter)
{
	configure(SETTING_TRACE_STREAM, 0);
	start_in_directory("1", "no");
	cr_assert(tracing());
	trace_stop();
	cr_assert_str_empty(capture_end());
	cr_assert(!access("weft-trace", F_OK) && access("1", F_OK));
}

static bool record_in_child(void)
{
	record(1, 0, 10000);
	trace_mark("child");
	trace_stop();
	return !tracing();
}

static void fork_while_tracing(uint64_t mode)
{
	configure(mode, MIB);
	trace_start();
	record(0, 0, 10);
	cr_assert(holds_in_child(record_in_child));
	record(0, 10, 10);
	trace_stop();
	cr_assert_str_empty(read_back());
	cr_assert(found.count[0] == 20 && !found.count[1] && !found.marks);
}

Test(tracer, a_child_leaves_the_stream_alone)
{
	fork_while_tracing(SETTING_TRACE_STREAM);
}

Test(tracer, a_child_leaves_the_flight_recording_alone)
{
	fork_while_tracing(SETTING_TRACE_FLIGHT);
}

static void subscriber(const struct fi_weft_event *events, size_t count, void *mutex)
{
	pthread_mutex_lock(mutex);
	for (size_t i = 0; i < count; i++)
		take(&events[i]);
	found.gaps += trace_flush() != -EDEADLK;
	pthread_mutex_unlock(mutex);
}

Test(tracer, a_subscriber_gets_the_events_of_its_time)
{
	pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;

	cr_assert(!tracing());
	cr_assert_eq(trace_subscribe(subscriber, &mutex), 0);
	record_in_threads();
	cr_assert_eq(trace_mark("done"), 0);
	cr_assert_eq(trace_unsubscribe(subscriber, &mutex), 0);
	cr_assert(!tracing());
	cr_assert_eq(trace_unsubscribe(subscriber, &mutex), -FI_ENOENT);
	cr_assert(found.count[0] == 20000 && found.count[3] == 20000 && !found.gaps);
	cr_assert_str_eq(found.mark, "done");
	trace_stop();
}

Test(tracer, a_subscriber_that_waits_for_the_recording_threads_lock_stalls_nobody)
{
	pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;

	cr_assert_eq(trace_subscribe(subscriber, &mutex), 0);
	pthread_mutex_lock(&mutex);
	record(0, 0, 400000);
	pthread_mutex_unlock(&mutex);
	cr_assert_eq(trace_flush(), 0);
	cr_assert_gt(subscribers_lost(), 0);
	cr_assert_eq(found.count[0] + subscribers_lost(), 400000);
	trace_stop();
}
