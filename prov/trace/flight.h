/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * The flight recorder: threads take turns at the blocks of a mapped file, oldest first. What a
 * thread has stored is the kernel's to keep, however the process dies.
 */
#pragma once

#include <pthread.h>

#include "trace/format.h"

#define FLIGHT_BLOCK_SIZE (16 * KIB)

struct flight_block {
	struct trace_block header;
	char bytes[FLIGHT_BLOCK_SIZE - sizeof(struct trace_block)];
};

/* A thread's block, if it has one. */
extern pthread_key_t flight_key __attribute__((visibility("hidden")));

/* In the open trace file. */
bool flight_open(uint64_t size);
/* Unless "release" is set, the memory stays for threads that may still be recording. */
void flight_close(bool release);
void flight_disown_in_child(void);
/* Writes events that stay together. */
void flight_write(const struct fi_weft_event *events, size_t count);

ALWAYS_INLINE bool flight_block_fits(struct flight_block *block, size_t bytes)
{
	return block && load_relaxed(&block->header.used) + bytes <= sizeof(block->bytes);
}

ALWAYS_INLINE void *flight_block_end(struct flight_block *block)
{
	return block->bytes + load_relaxed(&block->header.used);
}

/* The release keeps a half-written event out of the file. */
ALWAYS_INLINE void flight_block_commit(struct flight_block *block, size_t bytes)
{
	store_release(&block->header.used, load_relaxed(&block->header.used) + (uint32_t)bytes);
}
