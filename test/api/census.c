/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Subscribes to the provider's trace, and reads the kernel's accounts. */
#include "census.h"

#include <pthread.h>
#include <stdio.h>
#include <sys/mman.h>
#include <unistd.h>

#include <rdma/fi_ext_weft.h>

/* Before Linux 6.11 a region must earn its first window by this many. */
#define WARM_UP_MAX 256

static struct fi_weft_trace_ops *trace;
static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
static struct census counted;
/* Something has completed since the first fetch. Other completions may come before that. */
static bool fetches_ended;

static void count(const struct fi_weft_event *events, size_t number, void *unused)
{
	pthread_mutex_lock(&mutex);
	for (const struct fi_weft_event *event = events; event < events + number; event++) {
		const char *name = trace->event_name(event->type);

		if (!strcmp(name, "PACKET_OUT")) {
			counted.sends++;
			counted.sent_bytes += event->size;
		} else if (!strcmp(name, "REGISTER") && event->number) {
			counted.registrations++;
			counted.registered_bytes += event->size;
		} else if (!strcmp(name, "DEREGISTER") && event->number) {
			counted.deregistered_bytes += event->size;
		}
		fetches_ended |= counted.first_fetches && !strcmp(name, "COMPLETE");
		counted.first_fetches += !fetches_ended && !strcmp(name, "RENDEZVOUS_PULL");
		counted.breaks += !strcmp(name, "CONNECTION_BREAK");
	}
	pthread_mutex_unlock(&mutex);
}

void census_begin(struct node *node)
{
	check_ok(fi_open_ops(&node->fabric->fid, FI_WEFT_TRACE_OPS, 0, (void **)&trace, NULL));
	counted = (struct census){0};
	fetches_ended = false;
	check_ok(trace->subscribe(count, NULL));
}

struct census census_so_far(void)
{
	check_ok(trace->flush());
	pthread_mutex_lock(&mutex);

	struct census copy = counted;

	pthread_mutex_unlock(&mutex);
	return copy;
}

struct census census_end(void)
{
	check_ok(trace->unsubscribe(count, NULL));
	check_equal(trace->lost(), 0);
	return counted;
}

size_t mapping_count(void)
{
	FILE *maps = fopen("/proc/self/maps", "re");
	size_t lines = 0;

	check(maps);
	for (int next; (next = getc(maps)) != EOF;)
		lines += next == '\n';
	fclose(maps);
	return lines;
}

void warm_up(struct pair pair, struct remote remote, size_t offset)
{
	static uint64_t words[WARM_UP_MAX + 1];

	for (size_t i = 0; i < COUNT_OF(words); i++)
		start(READ, pair.a, pair.to_b, &words[i], sizeof(*words), .remote = remote,
		      .offset = offset);
	await_many(pair.a->send_cq, COUNT_OF(words));
}
