/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* The statistics of running processes at one moment. */
#pragma once

#include <sys/types.h>

#include "trace/statistics_table.h"

/* An endpoint's totals, followed by a row for each of its peers. */
struct sample_row {
	pid_t pid;
	uint32_t peer; /* 0 in the totals */
	uint16_t endpoint;
	uint8_t link;
	char command[16];
	char name[TRACE_NAME_MAX];
	uint64_t values[STATISTIC_COUNT];
	double rates[STATISTIC_COUNT]; /* for each second since the sample before */
};

struct sample {
	uint64_t time;
	struct sample_row *rows; /* in order of process, endpoint and peer */
	size_t count;
};

/* Of one process, or with 0 of all that we may look at. "before" may be NULL. */
void sample_take(struct sample *sample, pid_t only, const struct sample *before);
