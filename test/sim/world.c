/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Stands in for chance, the clock and the service thread, and runs the schedules. */
#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

#include "base/log.h"
#include "base/random.h"
#include "base/settings.h"
#include "sim.h"
#include "trace/statistics.h"

#define TASKS_MAX 48
/* Each look at the clock takes this long, so that the service thread's spins end. */
#define CLOCK_STEP (10 * MICROSECOND)
/* Probes tick for ever, so a hang is this long without a completion. */
#define HANG (20 * SECOND)
#define STEPS_MAX 20000

bool verbose;

static struct {
	uint64_t seed;
	uint64_t state;
	uint64_t now;
	struct task *tasks[TASKS_MAX];
	unsigned int task_count;
} world;

static void world_reset(uint64_t seed)
{
	world.seed = seed;
	world.state = hash_mix(seed + 1);
	world.now = SECOND;
}

uint64_t random_draw(void)
{
	return hash_mix(world.state += UINT64_C(0x9e3779b97f4a7c15)) | 1;
}

uint32_t draw(uint32_t limit)
{
	return (random_draw() >> 32) * limit >> 32;
}

bool one_in(uint32_t count)
{
	return !draw(count);
}

void fail(const char *kind, const char *format, ...)
{
	va_list arguments;

	printf("seed %" PRIu64 ": %s: ", world.seed, kind);
	va_start(arguments, format);
	vprintf(format, arguments);
	va_end(arguments);
	puts("");
	fflush(stdout);
	_Exit(1);
}

void tell(const char *format, ...)
{
	va_list arguments;

	va_start(arguments, format);
	vprintf(format, arguments);
	va_end(arguments);
	puts("");
}

int __wrap_clock_gettime(clockid_t clock, struct timespec *time);
int __wrap_nanosleep(const struct timespec *pause, struct timespec *left);
int __wrap_sched_yield(void);
void __wrap_log_write(enum log_level level, const char *function, int line, const char *format,
		      ...);

void __wrap_log_write(enum log_level level, const char *function, int line, const char *format, ...)
{
	narrate("log: %s(): %s", function, format);
}

int __wrap_clock_gettime(clockid_t clock, struct timespec *time)
{
	*time = clock_timespec(world.now += CLOCK_STEP);
	return 0;
}

/* A close that lingers lets the rest of the world go on. */
int __wrap_nanosleep(const struct timespec *pause, struct timespec *left)
{
	world.now += pause->tv_nsec;
	while (link_step())
		continue;
	world_serve(false);
	return 0;
}

int __wrap_sched_yield(void)
{
	return 0;
}

int task_start(struct task *task, int fd, void (*run)(struct task *task, bool readable))
{
	if (world.task_count == TASKS_MAX)
		fail("contract", "more than %d tasks", TASKS_MAX);
	*task = (struct task){.run = run, .fd = fd, .deadline = CLOCK_NEVER};
	world.tasks[world.task_count++] = task;
	return 0;
}

void task_stop(struct task *task)
{
	for (unsigned int i = 0; i < world.task_count; i++)
		if (world.tasks[i] == task)
			world.tasks[i] = world.tasks[--world.task_count];
}

void task_schedule(struct task *task, uint64_t deadline)
{
	task->deadline = min_size(task->deadline, deadline);
}

void task_postpone(struct task *task, uint64_t deadline)
{
	task->deadline = max_size(task->deadline, deadline);
}

bool world_serve(bool wait)
{
	struct task *next = NULL;

	for (unsigned int i = 0, first = draw(world.task_count); i < world.task_count; i++) {
		struct task *task = world.tasks[(first + i) % world.task_count];

		if (task->fd >= 0 && link_is_readable(task->fd)) {
			task->run(task, true);
			return true;
		}
		if (task->deadline < (next ? next->deadline : CLOCK_NEVER))
			next = task;
	}
	if (!next || (!wait && next->deadline > world.now))
		return false;
	world.now = max_size(world.now, next->deadline);
	next->deadline = CLOCK_NEVER;
	next->run(next, false);
	return true;
}

enum action {
	POST,
	RECEIVE,
	POLL,
	MOVE,
	SERVE,
	WAIT,
	SLEEP,
	CUT,
	OUTAGE,
	DISTURB,
	PAUSE,
	CANCEL,
	ACTIONS
};

static void act(enum action action, int side)
{
	switch (action) {
	case POST:
		for (int burst = 1 + draw(4); burst && application_post(side); burst--)
			continue;
		break;
	case RECEIVE:
		application_receive(side);
		break;
	case POLL:
		application_poll(side);
		break;
	case MOVE:
		for (int burst = 1 + draw(4); burst && link_step(); burst--)
			continue;
		break;
	case SERVE:
	case WAIT:
		world_serve(action == WAIT);
		break;
	case SLEEP:
		application_sleep(side);
		break;
	case CUT:
		link_cut();
		break;
	case OUTAGE:
		network_disturb(side);
		break;
	case DISTURB:
		application_disturb(side);
		break;
	case PAUSE:
		application_pause(side, one_in(2));
		break;
	default:
		application_cancel(side);
	}
}

/* Each schedule has its own mix, so that some starve the wire, some a poll and some the service. */
static void run_troubled(void)
{
	static const uint8_t usual[ACTIONS] = {8, 4, 16, 24, 8, 4, 1, 1, 1, 1, 1, 1};
	uint32_t weights[ACTIONS];
	uint32_t total = 0;

	for (size_t i = 0; i < ACTIONS; i++)
		total += weights[i] = usual[i] * (draw(4) + (i < SLEEP));
	for (int steps = 30 + draw(one_in(4) ? 800 : 200); steps && !applications_are_done();
	     steps--) {
		uint32_t lot = draw(total);
		enum action action = POST;

		while (lot >= weights[action])
			lot -= weights[action++];
		act(action, (int)draw(SIDES));
		applications_collect();
	}
}

/* With no more trouble all must end, also for an application that never polls again. */
static void run_to_the_end(void)
{
	bool polls[SIDES] = {one_in(2), one_in(2)};
	uint64_t deadline = world.now + HANG;

	/* A path that works must be enough. */
	if (!applications_have_a_path())
		network_mend();
	application_pause(0, false);
	application_pause(1, false);
	for (int steps = 0; !applications_are_done(); steps++) {
		int side = (int)draw(SIDES);
		bool moved = application_post(side);

		moved |= application_receive(side);
		moved |= application_post(!side);
		moved |= application_receive(!side);
		/* A write's failure must be known before a message that it has let go. */
		moved |= applications_collect();
		while (link_step())
			moved = true;
		if (polls[side])
			application_poll(side);
		if (applications_collect() || moved)
			deadline = world.now + HANG;
		else if (world.now > deadline || steps > STEPS_MAX)
			fail("hang", "operations are left, and nothing moves");
		else if (!world_serve(true) || one_in(64))
			world.now += SECOND;
	}
}

int main(int argc, char **argv)
{
	struct trace_subject unused;

	verbose = argc == 4 && !strcmp(argv[3], "--verbose");
	if (argc != 3 + verbose) {
		fprintf(stderr, "usage: %s FIRST_SEED COUNT [--verbose]\n", argv[0]);
		return 2;
	}

	uint64_t first = strtoull(argv[1], NULL, 0);
	uint64_t count = strtoull(argv[2], NULL, 0);

	setvbuf(stdout, NULL, _IOLBF, 0);
	settings_load(NULL);
	settings.timeout = 0;

	/* The statistics would otherwise be mapped and unmapped for each schedule. */
	struct endpoint_statistics *keeper = statistics_open_endpoint("keeper", &unused);

	for (uint64_t seed = first; seed - first < count; seed++) {
		narrate("seed %" PRIu64 ":", seed);
		world_reset(seed);
		link_reset();
		applications_open();
		run_troubled();
		run_to_the_end();
		network_mend();
		applications_close();
		link_check_closed();
	}
	statistics_close_endpoint(keeper);
	printf("%" PRIu64 " schedules\n", count);
	return 0;
}
