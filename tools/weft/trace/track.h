/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Follows each operation from its post to its completion, and each message to its match. */
#pragma once

#include "weft/trace/model.h"

/* Where and when an event was recorded. */
struct origin {
	struct process *process;
	uint64_t offset; /* in the file */
	uint64_t time;
	uint32_t thread;
};

struct operation {
	struct origin posted;
	struct endpoint *endpoint;
	struct peer *peer; /* NULL for a receive from anyone */
	uint64_t tag;
	uint64_t size;
	enum operation_kind kind;
	bool tagged;
	bool any_tag;
	bool started; /* a send's message has left, or a receive has been matched */
	/* For the visitor's use. */
	bool streamed;
	uint64_t counters[TRACE_COUNTERS_MAX];
};

struct message {
	struct origin sent; /* no process if the sender did not record it */
	uint64_t send_id;
	uint64_t posted; /* when its send was */
	uint64_t arrived;
	uint64_t tag;
	uint64_t size;
	uint32_t ordinal;
	bool unexpected;
	struct message *older; /* unmatched, with the same ordinal in an earlier session */
};

/* An event in its context. Its time is in nanoseconds from the beginning of the trace. */
struct step {
	struct fi_weft_event event;
	struct origin origin;
	struct endpoint *endpoint;
	struct peer *peer;	     /* or NULL */
	struct operation *operation; /* that it names, if that is in flight */
	struct message *message;     /* likewise; NULL for MESSAGE_OUT */
	bool id_in_use;		     /* a post has replaced an operation in flight */
};

static inline bool is_post(unsigned int type)
{
	return type - TRACE_SEND_POST < KIND_COUNT;
}

static inline bool is_completion(unsigned int type)
{
	return type == TRACE_COMPLETE || type == TRACE_ERROR;
}

/* The place in trace->counters of the counter that the step is a reading of, or -1. */
static inline int step_counter(const struct step *step)
{
	if (step->event.type != TRACE_COUNTER || step->event.number >= TRACE_COUNTERS_MAX)
		return -1;
	return step->origin.process->counters[step->event.number] - 1;
}

/* Whether the send of a message that came from that peer is still in flight. */
bool message_holds_sender(const struct message *message, const struct peer *peer);

void track_open(struct trace *trace);
/* Fills in what the step's event names. */
void track_begin(struct trace *trace, struct step *step);
/* Forgets what the event has finished. */
void track_end(struct trace *trace, struct step *step);
