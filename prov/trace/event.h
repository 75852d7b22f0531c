/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* The provider's trace points. */
#pragma once

#include "base/clock.h"
#include "base/compiler.h"

/*
 * X(NAME, meaning of "operation", of "tag", of "size", of "number")
 *
 * An operation's id is unique among its endpoint's operations in flight, and is used again after
 * its COMPLETE, ERROR or, when the endpoint closes, never. An ordinal counts the messages of one
 * session in one direction, from 0; SESSION_BEGIN starts it anew, and both ends of a session give
 * the same session id. A send's ordinal is its receive's. Packet numbers count modulo 65,536.
 */
#define TRACE_EVENTS(X)                                                  \
	X(SEND_POST, "id", "tag", "bytes", "tagged")                     \
	X(RECEIVE_POST, "id", "tag", "capacity", "tagged")               \
	X(WRITE_POST, "id", "key", "bytes", "")                          \
	X(READ_POST, "id", "key", "bytes", "")                           \
	X(ATOMIC_POST, "id", "key", "bytes", "")                         \
	X(MESSAGE_OUT, "id", "tag", "bytes", "ordinal")                  \
	X(MESSAGE_IN, "", "tag", "bytes", "ordinal")                     \
	X(UNEXPECTED, "", "tag", "bytes", "ordinal")                     \
	X(MATCH, "id", "tag", "bytes", "ordinal")                        \
	X(RENDEZVOUS_OFFER, "id", "offset", "bytes", "")                 \
	X(RENDEZVOUS_PULL, "id", "offset", "bytes", "")                  \
	X(RENDEZVOUS_STREAM, "id", "offset", "bytes", "")                \
	X(COMPLETE, "id", "", "bytes", "")                               \
	X(ERROR, "id", "", "", "errno")                                  \
	X(BUFFER_POST, "queues", "", "", "buffer")                       \
	X(BUFFER_RETURN, "queues", "", "bytes", "buffer")                \
	X(PACKET_OUT, "connection", "unacknowledged", "bytes", "packet") \
	X(PACKET_IN, "connection", "", "bytes", "packet")                \
	X(STALL_BEGIN, "", "", "", "")                                   \
	X(STALL_END, "", "", "", "")                                     \
	X(DIAL, "", "", "", "")                                          \
	X(SESSION_BEGIN, "", "session", "", "")                          \
	X(CONNECTION_BREAK, "", "session", "", "errno")                  \
	X(CONNECTION_RESUME, "", "session", "", "")                      \
	X(SESSION_END, "", "session", "", "errno")                       \
	X(REGISTER, "", "", "bytes", "user")                             \
	X(DEREGISTER, "", "", "bytes", "user")                           \
	X(CACHE_HIT, "", "", "bytes", "")                                \
	X(MARK, "", "", "", "")                                          \
	X(COUNTER, "", "", "total", "counter")                           \
	X(ANY_TAG, "id", "ignore", "", "")                               \
	X(IDLE, "", "ago", "nanoseconds", "state")                       \
	X(PREEMPTED, "", "within", "nanoseconds", "")                    \
	X(SENT, "tagged", "tag", "bytes", "ordinal")                     \
	X(RECEIVED, "id", "tag", "bytes", "ordinal")                     \
	X(PATH_OPEN, "lane", "interfaces", "to", "")                     \
	X(PATH_END, "lane", "interfaces", "to", "errno")                 \
	X(ACCESS_STREAM, "id", "", "bytes", "")

enum trace_idle_state {
	TRACE_IDLE_ENDED,
	TRACE_IDLE_POLLING, /* for TRACE_IDLE_LONG or more */
	TRACE_IDLE_ASLEEP,
};

#define TRACE_IDLE_LONG (250 * MILLISECOND)
/* One in so many empty polls is noted. */
#define TRACE_IDLE_STRIDE 16

/* The most that a PACKET_OUT may report, which "weft trace check" holds the verbs link to. */
#define TRACE_UNACKNOWLEDGED_MAX 32

enum trace_type {
#define X(name, ...) TRACE_##name,
	TRACE_EVENTS(X)
#undef X
};

/* Who an event is about: ids from statistics.h. Peer 0 is nobody or anybody; so is endpoint 0. */
struct trace_subject {
	uint32_t peer;
	uint16_t endpoint;
	uint8_t link; /* 0 before a link is chosen, 1 for shm, 2 for verbs, 3 for tcp */
	uint8_t unused;
};

extern atomic_bool trace_active __attribute__((visibility("hidden")));

ALWAYS_INLINE bool tracing(void)
{
#ifdef WEFT_NO_TRACE_POINTS
	return false;
#else
	return unlikely(load_relaxed(&trace_active));
#endif
}

/* May be called under any of the provider's locks. */
void trace_record(enum trace_type type, struct trace_subject subject, uint64_t operation,
		  uint64_t tag, uint64_t size, uint32_t number);

/* The calling thread has polled in vain, or is about to sleep until there is work. */
void trace_record_idle(enum trace_idle_state state);

/* "polls" counts the empty polls in a row. */
ALWAYS_INLINE void trace_empty_poll(unsigned int polls)
{
	if (tracing() && !(polls % TRACE_IDLE_STRIDE))
		trace_record_idle(TRACE_IDLE_POLLING);
}

ALWAYS_INLINE void trace_sleep(void)
{
	if (tracing())
		trace_record_idle(TRACE_IDLE_ASLEEP);
}

/* While tracing. A mask is recorded only where it takes the lowest bit, as MPI_ANY_TAG's does. */
ALWAYS_INLINE void trace_record_receive(struct trace_subject subject, uint64_t id, uint64_t tag,
					uint64_t ignore, uint64_t capacity, bool tagged)
{
	trace_record(TRACE_RECEIVE_POST, subject, id, tag, capacity, tagged);
	if (tagged && ignore & 1)
		trace_record(TRACE_ANY_TAG, subject, id, ignore, 0, 0);
}

/* Evaluates its arguments only while tracing. */
#define trace_event(name, ...)                                   \
	do {                                                     \
		if (tracing())                                   \
			trace_record(TRACE_##name, __VA_ARGS__); \
	} while (0)
