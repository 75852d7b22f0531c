/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Gives the blocks of a flight recording to threads, and takes them back. */
#include "trace/flight.h"

#include <stdlib.h>
#include <string.h>

#include "base/log.h"
#include "base/mman.h"
#include "trace/file.h"

#define SIZE_LEAST (4 * FLIGHT_BLOCK_SIZE)
#define SIZE_MOST (64 * GIB)
/* A page fault costs more than the events that fill the page, so the first are taken at once. */
#define POPULATED_MOST (64 * MIB)

pthread_key_t flight_key;

static struct {
	pthread_mutex_t mutex;
	struct trace_header *header;
	size_t mapped;
	struct flight_block *blocks;
	size_t count;
	/* A ring of the blocks that no thread has, in the order in which they were given back. */
	uint32_t *idle;
	size_t idle_first;
	size_t idle_count;
} flight;

/* While no thread has it, a block's sample is later than all of its events. */
static void give_back(struct flight_block *block, struct ticks_sample now)
{
	block->header.written = now;
	block->header.thread = 0;
	flight.idle[(flight.idle_first + flight.idle_count++) % flight.count] =
		(uint32_t)(block - flight.blocks);
}

static void thread_exits(void *argument)
{
	struct flight_block *block = argument;

	pthread_mutex_lock(&flight.mutex);
	if (flight.header)
		give_back(block, ticks_sample());
	pthread_mutex_unlock(&flight.mutex);
}

static struct flight_block *take_oldest(void)
{
	if (!flight.idle_count) {
		flight.header->lost++;
		return NULL;
	}

	struct flight_block *block = &flight.blocks[flight.idle[flight.idle_first]];

	flight.idle_first = (flight.idle_first + 1) % flight.count;
	flight.idle_count--;
	if (load_relaxed(&block->header.used))
		flight.header->horizon =
			max_size(flight.header->horizon, block->header.written.ticks);
	store_release(&block->header.used, 0);
	return block;
}

static struct flight_block *exchange(struct flight_block *full, uint32_t thread)
{
	struct ticks_sample now = ticks_sample();

	pthread_mutex_lock(&flight.mutex);
	if (full && flight.header)
		give_back(full, now);

	struct flight_block *block = flight.header ? take_oldest() : NULL;

	if (block) {
		block->header.written = now;
		block->header.thread = thread;
	}
	pthread_mutex_unlock(&flight.mutex);
	pthread_setspecific(flight_key, block);
	return block;
}

void flight_write(const struct fi_weft_event *events, size_t count)
{
	struct flight_block *block = pthread_getspecific(flight_key);
	size_t bytes = count * sizeof(*events);

	if (!flight_block_fits(block, bytes))
		block = exchange(block, events->thread);
	if (block) {
		memcpy(flight_block_end(block), events, bytes);
		flight_block_commit(block, bytes);
	}
}

bool flight_open(uint64_t size)
{
	size_t clamped = min_size(max_size(size, SIZE_LEAST), SIZE_MOST);
	size_t offset = 0;

	if (clamped != size)
		log_alert("FI_WEFT_TRACE_SIZE must be between %zuK and %zuG; using %zu bytes",
			  SIZE_LEAST / KIB, SIZE_MOST / GIB, clamped);
	if (pthread_key_create(&flight_key, thread_exits)) {
		log_alert("cannot trace: no thread-specific key is left");
		return false;
	}
	pthread_mutex_init(&flight.mutex, NULL);
	flight.count = clamped / FLIGHT_BLOCK_SIZE;
	flight.idle_first = 0;
	flight.idle_count = flight.count;
	flight.idle = calloc(flight.count, sizeof(*flight.idle));
	if (flight.idle)
		flight.header = trace_file_map(flight.count * FLIGHT_BLOCK_SIZE, &offset);
	else
		log_alert("cannot trace: out of memory");
	if (!flight.header) {
		free(flight.idle);
		pthread_key_delete(flight_key);
		return false;
	}
	flight.mapped = offset + flight.count * FLIGHT_BLOCK_SIZE;
	flight.blocks = (struct flight_block *)((char *)flight.header + offset);
	madvise(flight.header, min_size(flight.mapped, POPULATED_MOST), MADV_POPULATE_WRITE);
	for (size_t i = 0; i < flight.count; i++) {
		flight.idle[i] = (uint32_t)i;
		flight.blocks[i].header.length = sizeof(flight.blocks[i].bytes);
		flight.blocks[i].header.kind = TRACE_BLOCK_EVENTS;
	}
	return true;
}

void flight_close(bool release)
{
	pthread_key_delete(flight_key);
	pthread_mutex_lock(&flight.mutex);
	if (release)
		munmap(flight.header, flight.mapped);
	free(flight.idle);
	flight.header = NULL;
	pthread_mutex_unlock(&flight.mutex);
}

void flight_disown_in_child(void)
{
	pthread_mutex_init(&flight.mutex, NULL);
	if (flight.header)
		pthread_setspecific(flight_key, NULL);
	flight.header = NULL;
}
