/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Measures a peer at the tests and sizes given, and prints what "weft bench --json" would. */
#include <pthread.h>
#include <stdalign.h>
#include <stdlib.h>
#include <string.h>

#include "base/parse.h"
#include "peer.h"
#include "weft/bench/report.h"
#include "weft/output.h"

#define THREADS "threads-"
#define THREADS_MAX 8
#define LANE_BYTES (WINDOW * 8)

bool peer_threaded;
__thread uint64_t peer_lane;

/* One thread's stream of messages. */
struct lane {
	alignas(CACHE_LINE) char bytes[LANE_BYTES];
	struct trial trial;
	pthread_t thread;
	uint64_t number;
	uint64_t rounds;
};

static void *run_lane(void *argument)
{
	struct lane *lane = argument;

	peer_lane = lane->number;
	*(lane->trial.leader ? &lane->trial.out.bytes : &lane->trial.in.bytes) = lane->bytes;
	return peer_stream.run(&lane->trial, lane->rounds) ? lane : NULL;
}

static bool run_threads(struct trial *trial, uint64_t rounds)
{
	size_t count = trial->work->operations / WINDOW;
	struct lane lanes[THREADS_MAX];
	bool good = true;

	if (trial->settings.buffers != BUFFERS_TOUCHED || trial->size * WINDOW > LANE_BYTES)
		return refuse("threads take touched buffers of at most %d bytes",
			      LANE_BYTES / WINDOW);
	for (size_t i = 0; i < count; i++) {
		lanes[i] = (struct lane){.trial = *trial, .number = i + 1, .rounds = rounds};
		if (pthread_create(&lanes[i].thread, NULL, run_lane, &lanes[i]))
			exit(fail("cannot start a thread"));
	}
	for (size_t i = 0; i < count; i++) {
		void *result = NULL;

		pthread_join(lanes[i].thread, &result);
		good &= result != NULL;
	}
	return good;
}

static bool has_threads(const char *test)
{
	return !strncmp(test, THREADS, strlen(THREADS));
}

static const struct work *find_work(const char *test)
{
	static struct work threads = STREAM_WORK(run_threads);
	uint64_t count;

	if (!strcmp(test, "latency"))
		return &peer_ping_pong;
	if (!strcmp(test, "rate") || !strcmp(test, "bandwidth"))
		return &peer_stream;
	if (!has_threads(test) || !parse_size(test + strlen(THREADS), &count) || !count ||
	    count > THREADS_MAX)
		return peer_one_sided(test);
	threads.operations = count * WINDOW;
	return &threads;
}

static bool measure(struct trial *trial, const char *test, char *sizes)
{
	trial->work = find_work(test);
	if (!trial->work)
		return refuse("there is no test '%s'", test);
	while (sizes) {
		const char *size = strsep(&sizes, ",");
		struct figures figures = {0};
		struct result result = {.provider = peer_name, .test = test, .figures = &figures};

		if (!parse_size(size, &result.size))
			return refuse("'%s' is not a size", size);
		trial->size = result.size;
		if (!trial_run(trial, &figures))
			return false;
		if (trial->leader)
			report_json(&result);
	}
	return true;
}

int main(int count, char **arguments)
{
	struct trial trial = {0};

	output_enter(peer_name);
	if (count < 5 || count % 2 == 0 ||
	    !parse_choice(arguments[1], BUFFER_USES, &trial.settings.buffers) ||
	    !parse_duration(arguments[2], &trial.settings.duration))
		return fail("give " BUFFER_USES ", a time, and pairs of a test and its sizes");
	trial.work = find_work(arguments[3]);
	peer_threaded = has_threads(arguments[3]);
	if (!peer_open(&trial))
		return STATUS_FAILURE;
	for (int i = 3; i < count; i += 2)
		if (!measure(&trial, arguments[i], arguments[i + 1]))
			return STATUS_FAILURE;
	return peer_close() ? STATUS_SUCCESS : STATUS_FAILURE;
}
