/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* The layout of a trace file: a header, then blocks. docs/tracing.md describes it. */
#pragma once

#include <rdma/fi_ext_weft.h>

#include "trace/ticks.h"

#define TRACE_MAGIC "weft\ntrc"
#define TRACE_VERSION 2
#define TRACE_SUFFIX ".trace"
#define TRACE_NAME_MAX 64
#define TRACE_COUNTERS_MAX 8

enum trace_flag {
	TRACE_FLAG_FLIGHT = 1,
	TRACE_FLAG_PROCESSOR_TICKS = 2,
	TRACE_FLAG_FINISHED = 4, /* the process wrote out all of its events */
};

struct trace_header {
	char magic[8];
	uint32_t version;
	uint32_t event_size;
	uint32_t flags;
	uint32_t process;
	int32_t rank;	  /* -1 outside an MPI job */
	uint32_t library; /* enum mpi_library */
	struct ticks_sample start;
	uint64_t realtime; /* at "start" */
	uint64_t horizon;  /* events up to these ticks may have been overwritten */
	uint64_t lost;
	uint64_t length; /* of the whole file, once it is finished */
	char boot[48];	 /* processes that share it share their clock */
	char host[TRACE_NAME_MAX];
	char command[TRACE_NAME_MAX];
};

enum trace_block_kind {
	TRACE_BLOCK_EVENTS = 1, /* struct fi_weft_event, in order of time, which is in ticks */
	TRACE_BLOCK_SCHEMA,	/* text: a line for each type of event */
	TRACE_BLOCK_ENDPOINT,	/* struct trace_name */
	TRACE_BLOCK_PEER,	/* struct trace_name */
	TRACE_BLOCK_CLOSE,	/* struct trace_name, of an endpoint */
	TRACE_BLOCK_COUNTER,	/* struct trace_name: "id" is the number of COUNTER events */
	TRACE_BLOCK_CLOCK,	/* nothing but its sample */
	TRACE_BLOCK_PACKED,	/* events, as packing.h stores them */
};

struct trace_block {
	uint32_t kind;
	uint32_t length; /* up to the next block, from the end of this structure */
	_Atomic uint32_t used;
	uint32_t thread; /* that is filling a block of a flight recording, or 0 */
	struct ticks_sample written;
};

struct trace_name {
	uint32_t id;
	uint32_t endpoint;
	char text[TRACE_NAME_MAX];
};

_Static_assert(sizeof(struct trace_header) == 256, "the file format is fixed");
_Static_assert(sizeof(struct trace_block) == 32, "the file format is fixed");
_Static_assert(sizeof(struct trace_name) == 72, "the file format is fixed");
_Static_assert(sizeof(struct fi_weft_event) == 48, "the file format is fixed");

/* A mark's text follows it, in the place of this many events. */
static inline size_t trace_text_slots(size_t length)
{
	return (length + sizeof(struct fi_weft_event) - 1) / sizeof(struct fi_weft_event);
}
