/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* A trial's buffers, its warm-up and its timing. */
#include "weft/bench/trial.h"

#include <errno.h>
#include <sched.h>
#include <string.h>
#include <sys/mman.h>

#include "base/clock.h"
#include "weft/output.h"

#define FIRST_STAMP 0x5a

static bool buffer_open(struct trial *trial, struct buffer *buffer, size_t length)
{
	void *bytes = mmap(NULL, max_size(length, 1), PROT_READ | PROT_WRITE,
			   MAP_PRIVATE | MAP_ANONYMOUS | MAP_POPULATE, -1, 0);

	if (bytes == MAP_FAILED)
		return refuse("cannot map %zu bytes: %s", length, strerror(errno));
	*buffer = (struct buffer){.bytes = bytes, .length = length};
	return !trial->transport->register_buffer ||
	       trial->transport->register_buffer(trial->self, buffer);
}

static void buffer_close(struct trial *trial, struct buffer *buffer)
{
	if (buffer->region)
		trial->transport->deregister_buffer(buffer);
	if (buffer->bytes)
		munmap(buffer->bytes, max_size(buffer->length, 1));
	*buffer = (struct buffer){0};
}

static bool buffer_renew(struct trial *trial, struct buffer *buffer)
{
	size_t length = buffer->length;

	if (trial->settings.buffers != BUFFERS_FRESH)
		return true;
	buffer_close(trial, buffer);
	return buffer_open(trial, buffer, length);
}

bool trial_verify(const struct trial *trial, const struct buffer *buffer)
{
	const unsigned char *bytes = (const unsigned char *)buffer->bytes;

	return !buffer->length ||
	       (bytes[0] == trial->stamp && !memcmp(bytes, bytes + 1, buffer->length - 1)) ||
	       refuse("%zu bytes arrived with the wrong contents", trial->size);
}

/* Both sides see every message in the same order, so their stamps agree. */
bool trial_produce(struct trial *trial)
{
	if (!buffer_renew(trial, &trial->out))
		return false;
	memset(trial->out.bytes, ++trial->stamp, trial->out.length);
	return true;
}

bool trial_consume(struct trial *trial)
{
	trial->stamp++;
	return trial_verify(trial, &trial->in) && buffer_renew(trial, &trial->in);
}

bool trial_swap(struct trial *trial, const void *ours, void *theirs, size_t length)
{
	const struct transport *transport = trial->transport;

	memcpy(trial->control.bytes, ours, length);
	transport->receive(trial->self, &trial->control, TRIAL_SWAP_MAX, length, TAG_CONTROL);
	if (!trial->leader && !transport->wait(trial->self))
		return false;
	transport->send(trial->self, &trial->control, 0, length, TAG_CONTROL);
	if (!transport->wait(trial->self))
		return false;
	memcpy(theirs, trial->control.bytes + TRIAL_SWAP_MAX, length);
	return true;
}

/* The leader says how many rounds come next, or 0 for no more. */
static bool run_batch(struct trial *trial, uint64_t *rounds, uint64_t *nanoseconds)
{
	uint64_t theirs;

	if (!trial_swap(trial, rounds, &theirs, sizeof(theirs)))
		return false;
	if (!trial->leader)
		*rounds = theirs;

	uint64_t start = clock_now();
	bool good = !*rounds || trial->work->run(trial, *rounds);

	*nanoseconds = max_size(clock_now() - start, 1);
	trial->rounds_done += *rounds;
	return good;
}

/* Warms up, and learns how many rounds fill the time. */
static bool calibrate(struct trial *trial, uint64_t *rounds)
{
	uint64_t duration = trial->settings.duration;
	uint64_t nanoseconds;

	/* The first round connects and registers, so its time says nothing. */
	*rounds = 1;
	if (!run_batch(trial, rounds, &nanoseconds))
		return false;
	if (trial->settings.rounds) {
		uint64_t warm_up = trial->settings.rounds / 8;

		*rounds = trial->settings.rounds;
		return !warm_up || run_batch(trial, &warm_up, &nanoseconds);
	}
	/* One long batch may only have met a pause of the machine. */
	for (bool filled = false; run_batch(trial, rounds, &nanoseconds);) {
		if (filled && nanoseconds >= duration / 8) {
			*rounds = 1 + (uint64_t)((double)*rounds * (double)duration /
						 (double)nanoseconds);
			return true;
		}
		filled = nanoseconds >= duration / 8;
		*rounds *= filled ? 1 : 2;
	}
	return false;
}

static bool lead(struct trial *trial, struct figures *figures)
{
	bool (*count_packets)(uint64_t *) = trial->settings.count_packets;
	uint64_t before = 0;
	uint64_t after = 0;
	uint64_t rounds;
	uint64_t unused;

	if (!calibrate(trial, &rounds) || (count_packets && !count_packets(&before)) ||
	    !run_batch(trial, &rounds, &figures->nanoseconds) ||
	    (count_packets && !count_packets(&after)))
		return false;
	figures->operations = rounds * trial->work->operations;
	figures->packets = after - before;
	return run_batch(trial, &(uint64_t){0}, &unused);
}

static bool follow(struct trial *trial)
{
	uint64_t rounds = 1;
	uint64_t unused;

	while (rounds)
		if (!run_batch(trial, &rounds, &unused))
			return false;
	return true;
}

static bool prepare(struct trial *trial)
{
	const struct work *work = trial->work;

	trial->stride = trial->settings.buffers == BUFFERS_REUSED ? 0 : trial->size;
	trial->stamp = FIRST_STAMP;
	trial->rounds_done = 0;

	size_t length = trial->size + trial->stride * (work->slots - 1);
	bool sends = trial->leader || !work->one_way;
	bool receives = !trial->leader || !work->one_way;

	if (!buffer_open(trial, &trial->control, (size_t)2 * TRIAL_SWAP_MAX) ||
	    !buffer_open(trial, &trial->out, sends ? length : 0) ||
	    !buffer_open(trial, &trial->in, receives ? length : 0))
		return false;
	memset(trial->out.bytes, trial->stamp, trial->out.length);
	return !work->prepare || work->prepare(trial);
}

static bool conclude(struct trial *trial)
{
	if (trial->work->conclude)
		return trial->work->conclude(trial);
	/* Other buffers were checked message by message. */
	return trial->settings.buffers != BUFFERS_REUSED || trial_verify(trial, &trial->in);
}

bool trial_run(struct trial *trial, struct figures *figures)
{
	bool good = prepare(trial) && (trial->leader ? lead(trial, figures) : follow(trial)) &&
		    conclude(trial);

	/* After a failure the transport may still be using the buffers. */
	if (good) {
		buffer_close(trial, &trial->in);
		buffer_close(trial, &trial->out);
		buffer_close(trial, &trial->control);
	}
	return good;
}

bool trial_pin(const uint64_t cpus[2], bool second)
{
	unsigned int chosen = cpus ? (unsigned int)cpus[second] : 0;
	cpu_set_t set;

	if (!cpus) {
		if (sched_getaffinity(0, sizeof(set), &set))
			return refuse("cannot learn which CPUs are allowed: %s", strerror(errno));
		for (unsigned int cpu = 0, seen = 0; cpu < CPU_SETSIZE && seen <= second; cpu++)
			if (CPU_ISSET(cpu, &set)) {
				chosen = cpu;
				seen++;
			}
	}
	CPU_ZERO(&set);
	CPU_SET(chosen, &set);
	return !sched_setaffinity(0, sizeof(set), &set) ||
	       refuse("cannot run on CPU %u: %s", chosen, strerror(errno));
}
