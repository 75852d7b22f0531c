/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* What a job's communication came to: the figures behind the summary and the report. */
#pragma once

#include <stdio.h>

#include "weft/trace/findings.h"
#include "weft/trace/histogram.h"
#include "weft/trace/paths.h"
#include "weft/trace/replay.h"
#include "weft/trace/waits.h"

#define MARKS_KEPT 1000

#define TRAFFIC_COUNTS(X)           \
	X(messages_sent)            \
	X(bytes_sent)               \
	X(messages_received)        \
	X(bytes_received)           \
	X(bytes_streamed)           \
	X(writes)                   \
	X(bytes_written)            \
	X(reads)                    \
	X(bytes_read)               \
	X(atomics)                  \
	X(bytes_accessed_in_frames) \
	X(bytes_over_tcp)           \
	X(moves_to_tcp)             \
	X(errors)                   \
	X(reconnects)               \
	X(stalls)                   \
	X(stalled_ns)               \
	X(late_receives)            \
	X(late_ns)

/* Between a process and one of its peers' processes, whose frames last took one link. */
struct traffic {
	const struct peer *peer; /* any of those that the row stands for */
#define X(name) uint64_t name;
	TRAFFIC_COUNTS(X)
#undef X
	bool on_rdma;
	bool stalled;
	uint64_t stalled_since;
};

struct kind_summary {
	struct histogram sizes;
	struct histogram durations; /* from post to completion */
	struct histogram costs[TRACE_COUNTERS_MAX];
};

/* One process's registrations with an adapter. */
struct pinning {
	uint64_t registrations;
	uint64_t bytes;
	uint64_t hits;
	uint64_t releases; /* that no later registration has followed yet */
	uint64_t renewals; /* registrations that followed one */
};

struct mark {
	const struct process *process;
	uint64_t time;
	char text[];
};

struct summary {
	struct trace *trace;
	struct traffic *traffic; /* sorted */
	size_t traffic_count;
	struct kind_summary kinds[KIND_COUNT];
	struct histogram latencies[TRACE_LINK_COUNT]; /* from departure to arrival */
	struct pinning *pinnings;		      /* of each process */
	struct paths paths;
	struct waits waits;
	struct leftovers leftovers;
	struct vector findings; /* of struct trace_finding, worst first */
	struct vector marks;	/* the first MARKS_KEPT */
	uint64_t type_counts[TRACE_FOREIGN + 1];
	struct hash readings; /* each thread's latest counters */
};

struct summary *summary_open(struct trace *trace);
/* A step_visitor. */
bool summary_add(const struct step *step, void *argument);
/* After the replay. */
void summary_finish(struct summary *summary);
void summary_close(struct summary *summary);

void summary_print(const struct summary *summary, FILE *file);
void summary_print_json(const struct summary *summary, FILE *file);

static inline const struct process *traffic_process(const struct traffic *traffic)
{
	return traffic->peer->endpoint->process;
}
