/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* The layout of a process's statistics: slots in a memory file, which "weft top" finds in /proc. */
#pragma once

#include "trace/format.h"
#include "trace/statistics.h"

/* The number changes with the layout. */
#define STATISTICS_FILE_NAME "weft-statistics-2"

enum statistic {
#define X(name, level) STATISTIC_##name,
	PEER_STATISTICS(X)
	ENDPOINT_STATISTICS(X)
#undef X
		STATISTIC_COUNT
};

enum statistics_slot_kind {
	STATISTICS_FREE,
	STATISTICS_ENDPOINT,
	STATISTICS_PEER,
	STATISTICS_PENDING,
};

/* The values of a slot of pending entries: each entry's words, and then the endpoint's level. */
#define PENDING_WORDS 3
#define PENDING_POSTED (PENDING_MAX * PENDING_WORDS)
#define PENDING_FLAG_BITS 8

struct statistics_slot {
	/* An endpoint's holds the totals of the peers that have closed. */
	_Alignas(CACHE_LINE) union {
		struct {
			struct peer_statistics peer;
			struct endpoint_statistics endpoint;
		};
		_Atomic uint64_t values[STATISTIC_COUNT];
		_Atomic uint64_t pending[PENDING_POSTED + 1];
	};
	_Alignas(CACHE_LINE) uint32_t kind;
	struct trace_subject subject;
	char name[TRACE_NAME_MAX];
	struct statistics_slot *next; /* a peer's endpoint, an endpoint's pending, or a free one */
};

extern const char *const statistic_names[STATISTIC_COUNT];
extern const bool statistic_is_level[STATISTIC_COUNT];

/* From a copy. Returns how many; none if the endpoint's receives have changed since. */
size_t statistics_get_pending(const struct statistics_slot *slot, uint64_t receives_posted,
			      struct pending entries[PENDING_MAX]);
/*
 * Visits each endpoint, with its peers' counts added in, and then its peers. Sorts and changes
 * the slots, which are a copy and may hold anything.
 */
void statistics_visit(struct statistics_slot *slots, size_t count,
		      fi_weft_statistics_visitor *visit, void *argument);
