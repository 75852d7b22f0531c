/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* The statistics of running processes at one moment. */
#pragma once

#include <sys/types.h>

#include "trace/statistics_table.h"
#include "weft/collections.h"
#include "weft/trace/tag.h"

struct sample_process {
	pid_t pid;
	int32_t rank; /* or -1 */
	enum mpi_library library;
	char command[16];
	char label[32]; /* "rank 3", or else the command and the pid */
};

struct sample_pending {
	struct pending entry;
	char peer[TRACE_NAME_MAX];
	const struct sample_process *remote; /* or NULL */
};

/* An endpoint's totals, followed by a row for each of its peers. */
struct sample_row {
	const struct sample_process *process;
	const struct sample_process *remote; /* a peer's, if it is on this host */
	uint32_t peer;			     /* 0 in the totals */
	uint16_t endpoint;
	uint8_t link;
	char name[TRACE_NAME_MAX];
	uint64_t values[STATISTIC_COUNT];
	double rates[STATISTIC_COUNT];	/* for each second since the sample before */
	struct sample_pending *pending; /* of an endpoint that has been quiet since then */
	size_t pending_count;
};

struct sample {
	uint64_t time;
	struct vector processes;
	struct sample_row *rows; /* in order of rank, process, endpoint and peer */
	size_t count;
};

/* Of all processes that we may look at. "before" may be NULL. */
void sample_take(struct sample *sample, const struct sample *before);
void sample_free(struct sample *sample);
/* The tag of one of the row's entries. */
struct tag sample_tag(const struct sample_row *row, const struct pending *entry);

struct pending_words {
	const char *kind;
	const char *phrase; /* which the peer's name follows */
};

struct pending_words sample_pending_words(const struct pending *entry);
