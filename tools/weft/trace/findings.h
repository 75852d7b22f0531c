/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* What is wrong with a job, in a few sentences that each begin with the culprit. */
#pragma once

#include "weft/trace/leftovers.h"

#define FINDINGS_OF_A_KIND 3

/* X(NAME, its name in JSON) */
#define FINDING_KINDS(X)                \
	X(HANG, "hang")                 \
	X(CYCLE, "cycle")               \
	X(RAIL, "rail")                 \
	X(LATE, "late")                 \
	X(SAME_HOST, "same_host")       \
	X(TCP, "tcp")                   \
	X(COPIES, "copies")             \
	X(REGISTRATION, "registration") \
	X(UNMATCHED, "unmatched")

enum finding_kind {
#define X(name, text) FINDING_##name,
	FINDING_KINDS(X)
#undef X
};

struct summary;

struct trace_finding {
	enum finding_kind kind;
	const struct process *culprit;
	char *text;			  /* begins with the culprit's label */
	const char *remedy;		  /* or NULL */
	uint64_t nanoseconds;		  /* of the waiting, or 0 */
	const struct leftover *operation; /* at the root of a hang, or NULL */
	const struct leftover *near_miss; /* the message that almost fits it, or NULL */
};

/* Fills in the summary's findings, worst first, from the rest of it. */
void findings_make(struct summary *summary);
void findings_free(struct summary *summary);
/* For a job without findings. The caller frees it. */
char *findings_all_clear(const struct summary *summary);
const char *finding_kind_name(enum finding_kind kind);

/* For the makers of findings. The text becomes the summary's. */
void finding_add(struct summary *summary, struct trace_finding finding);
void findings_of_hangs(struct summary *summary);
void findings_of_rails(struct summary *summary);
void findings_of_paths(struct summary *summary);
