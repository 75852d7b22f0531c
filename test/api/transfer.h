/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Starts any kind of data transfer in one line, for tests that are not about a call's spelling. */
#pragma once

#include "fixture.h"

/* The atomic kinds work on FI_UINT64. */
enum transfer_kind {
	SEND,
	RECEIVE,
	TAGGED_SEND,
	TAGGED_RECEIVE,
	WRITE,
	READ,
	ADD,
	FETCH_ADD, /* adds the buffer, and fetches into the result */
	ATOMIC_WRITE,
	ATOMIC_READ, /* into the buffer */
};

struct transfer {
	void *buffer;
	size_t size;
	uint64_t flags;
	void *context;
	uint64_t tag;
	uint64_t ignore;
	uint64_t data;
	struct remote remote;
	size_t offset; /* added to the remote address */
	void *result;
};

#define ANY FI_ADDR_UNSPEC
#define ANY_TAG UINT64_MAX
/* libfabric has no code of its own for a range outside a region. */
#define OUT_OF_RANGE ERANGE

const char *transfer_name(enum transfer_kind kind);
ssize_t transfer_start(enum transfer_kind kind, struct node *node, fi_addr_t peer,
		       const struct transfer *transfer);

/* The further arguments are designated fields of struct transfer. The call must return 0. */
#define start(kind, node, peer, bytes, length, ...) \
	check_ok(transfer_start(                    \
		kind, node, peer,                   \
		&(struct transfer){.buffer = (bytes), .size = (length), __VA_ARGS__}))
/* Starts an operation from a to b, and waits for it to end with this error, or with none. */
#define run_failing(error, kind, pair, bytes, length, ...)                            \
	(start(kind, (pair).a, (pair).to_b, bytes, length, .context = CONTEXT(0xd0e), \
	       __VA_ARGS__),                                                          \
	 await_error((pair).a->send_cq, CONTEXT(0xd0e), error))
#define run(...) run_failing(0, __VA_ARGS__)

/* Cuts a buffer into so many uneven pieces, which come in reverse order of address. */
void vector_scatter(struct iovec *vector, size_t count, void *buffer, size_t size);
void vector_fill(const struct iovec *vector, size_t count, uint64_t seed);
/* The pieces, end to end, begin with so many bytes of the pattern. */
void check_vector(const struct iovec *vector, size_t count, size_t size, uint64_t seed);

/* Runs body(argument, index) in so many threads at once, and waits for them without polling. */
void threads_run(size_t count, void (*body)(void *argument, size_t index), void *argument);

/* Peeks with these further flags until a message with the tag has arrived, and describes it. */
struct completion await_peek(struct node *node, fi_addr_t peer, uint64_t tag, uint64_t flags,
			     void *context);
#define await_arrival(node, peer, tag) await_peek(node, peer, tag, 0, NULL)

/* Compares memory that a peer may be writing at this moment. */
bool landed(const volatile void *memory, const void *expected, size_t size);
