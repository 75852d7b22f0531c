/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* A job's trace as its reader knows it: hosts, processes, endpoints, peers and their messages. */
#pragma once

#include <sys/stat.h>

#include "base/pool.h"
#include "trace/format.h"
#include "trace/schema.h"
#include "weft/collections.h"

/* A type that the file's schema names and this reader does not know. */
#define TRACE_FOREIGN TRACE_TYPE_COUNT

/* X(NAME, its name in output), in the order of the events that post them. */
#define OPERATION_KINDS(X)    \
	X(SEND, "send")       \
	X(RECEIVE, "receive") \
	X(WRITE, "write")     \
	X(READ, "read")       \
	X(ATOMIC, "atomic")

enum operation_kind {
#define X(name, text) KIND_##name,
	OPERATION_KINDS(X)
#undef X
	KIND_COUNT
};

extern const char *const kind_names[KIND_COUNT];

/* Processes that share a clock. A time is (ticks - base) * rate + offset. */
struct host {
	size_t index;
	uint64_t base;
	double rate;
	double offset;
	uint64_t calibrated; /* the ticks over which the rate was measured */
	const struct trace_header *header;
};

/* A block of events in a file. */
struct extent {
	uint64_t offset;
	uint64_t end;
	uint64_t first;	  /* ticks of its first event */
	uint64_t written; /* no event is later; UINT64_MAX if that is not known */
	bool packed;
	bool cut; /* the file ends within it */
};

struct process {
	size_t index;
	char *path;
	char *label;
	int fd;
	dev_t device; /* with the inode, the identity of its file */
	ino_t inode;
	struct trace_header header;
	struct host *host;
	struct ticks_sample last_sample;
	bool has_end;	/* no event is missing after the last */
	bool has_start; /* nor before the first */
	uint64_t events;
	uint64_t first_ticks;
	uint64_t last_ticks;

	size_t type_count;
	uint8_t types[UINT8_MAX + 1];	      /* from the file's numbers to ours */
	uint8_t counters[TRACE_COUNTERS_MAX]; /* likewise, plus 1 */
	struct extent *extents;
	size_t extent_count;
	struct hash endpoints; /* by id: the first to have it */
	struct hash receives;  /* in flight, by id: the latest to have it */
	struct hash peers;     /* by id */
};

struct endpoint {
	size_t index;
	struct process *process;
	char name[TRACE_NAME_MAX];
	uint64_t closed;	/* in ticks, or 0 */
	struct endpoint *later; /* with the same id */
	struct hash operations; /* in flight, by id */
};

struct peer {
	size_t index;
	struct endpoint *endpoint;
	struct endpoint *remote; /* NULL if its process left no trace */
	char name[TRACE_NAME_MAX];
	uint8_t link;
	struct channel *out;
	struct channel *in;
	struct hash arrived; /* messages that are not matched yet, by ordinal */
};

#define CHANNEL_SAMPLES 64

/* The messages that one end of a channel recorded. */
struct channel_end {
	struct peer *peer;
	uint32_t first;
	uint64_t count;
	/* A few of them, for aligning clocks; NULL on one host. */
	struct channel_sample {
		uint64_t ticks;
		uint32_t ordinal;
	} * samples;
};

/* One direction of one session. */
struct channel {
	struct channel_end sender;
	struct channel_end receiver;
	bool failed;	       /* the session ended in an error */
	uint64_t replayed;     /* of the sender's */
	struct vector waiting; /* processes whose next event needs more of them */
	struct hash in_flight; /* by ordinal */
};

struct trace {
	struct vector hosts;
	struct vector processes;
	struct vector endpoints;
	struct vector peers;
	struct hash channels;
	struct vector counters; /* their names */
	struct vector warnings;
	bool sessions_known; /* no process has lost its beginning */
	uint64_t events;
	uint64_t duration; /* an estimate until the replay has ended */
	struct pool operations;
	struct pool messages;
};

bool trace_has_file(const struct trace *trace, const struct stat *file);
/* Both make one without a name if the file did not describe it. */
struct endpoint *endpoint_find(struct trace *trace, struct process *process, uint16_t id,
			       uint64_t ticks);
struct peer *peer_find(struct trace *trace, struct endpoint *endpoint, uint32_t id);
/* Gives the peer the channels of the session that its event belongs to. */
void peer_follow(struct trace *trace, struct peer *peer, const struct fi_weft_event *event);
/* Its process's label, or else its address. */
const char *peer_label(const struct peer *peer);
/* By process, and then by the peer's. Equal for those that join the same two processes. */
int peer_compare(const struct peer *a, const struct peer *b);

static inline bool process_records_idle(const struct process *process)
{
	return process->header.version > 1;
}

static inline bool channel_end_has(const struct channel_end *end, uint32_t ordinal)
{
	return (uint32_t)(ordinal - end->first) < end->count;
}

/* Nanoseconds from the beginning of the trace. */
uint64_t host_time(const struct host *host, uint64_t ticks);
void trace_free(struct trace *trace);
