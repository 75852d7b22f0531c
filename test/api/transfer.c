/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Turns a transfer's description into the libfabric call, and builds vectors and threads. */
#include "transfer.h"

#include <pthread.h>

const char *transfer_name(enum transfer_kind kind)
{
	static const char *const names[] = {
		"send", "receive", "tagged send", "tagged receive", "write",
		"read", "add",	   "fetch-add",	  "atomic write",   "atomic read",
	};

	return names[kind];
}

static ssize_t start_atomic(enum transfer_kind kind, struct node *node, fi_addr_t peer,
			    const struct transfer *transfer)
{
	size_t count = transfer->size / sizeof(uint64_t);
	struct fi_ioc operand = {transfer->buffer, count};
	struct fi_ioc result = {kind == ATOMIC_READ ? transfer->buffer : transfer->result, count};
	struct fi_rma_ioc remote = {transfer->remote.address + transfer->offset, count,
				    transfer->remote.key};
	struct fi_msg_atomic message = {
		&operand,	   NULL,	  1, peer, &remote, 1, FI_UINT64, FI_SUM,
		transfer->context, transfer->data};

	if (kind == ATOMIC_WRITE || kind == ATOMIC_READ)
		message.op = kind == ATOMIC_READ ? FI_ATOMIC_READ : FI_ATOMIC_WRITE;
	if (kind == ADD || kind == ATOMIC_WRITE)
		return fi_atomicmsg(node->ep, &message, transfer->flags);
	return fi_fetch_atomicmsg(node->ep, &message, &result, NULL, 1, transfer->flags);
}

ssize_t transfer_start(enum transfer_kind kind, struct node *node, fi_addr_t peer,
		       const struct transfer *transfer)
{
	struct iovec local = {transfer->buffer, transfer->size};
	struct fi_rma_iov remote = {transfer->remote.address + transfer->offset, transfer->size,
				    transfer->remote.key};
	struct fi_msg plain = {&local, NULL, 1, peer, transfer->context, transfer->data};
	struct fi_msg_tagged tagged = {
		&local,	       NULL, 1, peer, transfer->tag, transfer->ignore, transfer->context,
		transfer->data};
	struct fi_msg_rma rma = {&local,	NULL, 1, peer, &remote, 1, transfer->context,
				 transfer->data};

	switch (kind) {
	case SEND:
		return fi_sendmsg(node->ep, &plain, transfer->flags);
	case RECEIVE:
		return fi_recvmsg(node->ep, &plain, transfer->flags);
	case TAGGED_SEND:
		return fi_tsendmsg(node->ep, &tagged, transfer->flags);
	case TAGGED_RECEIVE:
		return fi_trecvmsg(node->ep, &tagged, transfer->flags);
	case WRITE:
		return fi_writemsg(node->ep, &rma, transfer->flags);
	case READ:
		return fi_readmsg(node->ep, &rma, transfer->flags);
	default:
		return start_atomic(kind, node, peer, transfer);
	}
}

void vector_scatter(struct iovec *vector, size_t count, void *buffer, size_t size)
{
	for (size_t i = 0; i < count; i++) {
		size_t length = i + 1 == count ? size : size / 3;

		size -= length;
		vector[i] = (struct iovec){(char *)buffer + size, length};
	}
}

/* A buffer as long as the vector, to be freed. */
static char *flat_buffer(const struct iovec *vector, size_t count, size_t *size)
{
	char *flat;

	*size = 0;
	for (size_t i = 0; i < count; i++)
		*size += vector[i].iov_len;
	flat = malloc(*size + 1);
	check(flat);
	return flat;
}

void vector_fill(const struct iovec *vector, size_t count, uint64_t seed)
{
	size_t size;
	char *flat = flat_buffer(vector, count, &size);

	pattern_fill(flat, size, seed);
	for (size_t i = 0, at = 0; i < count; at += vector[i++].iov_len)
		memcpy(vector[i].iov_base, flat + at, vector[i].iov_len);
	free(flat);
}

void check_vector(const struct iovec *vector, size_t count, size_t size, uint64_t seed)
{
	size_t room;
	char *flat = flat_buffer(vector, count, &room);

	check(size <= room);
	for (size_t i = 0, at = 0; i < count; at += vector[i++].iov_len)
		memcpy(flat + at, vector[i].iov_base, vector[i].iov_len);
	check_pattern(flat, size, seed);
	free(flat);
}

struct worker {
	pthread_t thread;
	pthread_barrier_t *gate;
	void (*body)(void *argument, size_t index);
	void *argument;
	size_t index;
};

static void *work(void *argument)
{
	struct worker *worker = argument;

	pthread_barrier_wait(worker->gate);
	worker->body(worker->argument, worker->index);
	return NULL;
}

void threads_run(size_t count, void (*body)(void *argument, size_t index), void *argument)
{
	struct worker workers[8];
	pthread_barrier_t gate;

	check(count <= COUNT_OF(workers));
	check_ok(pthread_barrier_init(&gate, NULL, count));
	for (size_t i = 0; i < count; i++) {
		workers[i] = (struct worker){0, &gate, body, argument, i};
		check_ok(pthread_create(&workers[i].thread, NULL, work, &workers[i]));
	}
	for (size_t i = 0; i < count; i++)
		check_ok(pthread_join(workers[i].thread, NULL));
	pthread_barrier_destroy(&gate);
}

struct completion await_peek(struct node *node, fi_addr_t peer, uint64_t tag, uint64_t flags,
			     void *context)
{
	struct completion found;

	wait_until((start(TAGGED_RECEIVE, node, peer, NULL, 0, .tag = tag, .context = context,
			  .flags = FI_PEEK | FI_COMPLETION | flags),
		    found = await_any(node->receive_cq), found.error != FI_ENOMSG));
	check_ok(found.error);
	check(found.context == context);
	return found;
}

__attribute__((no_sanitize("thread"))) bool landed(const volatile void *memory,
						   const void *expected, size_t size)
{
	for (size_t i = 0; i < size; i++)
		if (((const volatile char *)memory)[i] != ((const char *)expected)[i])
			return false;
	return true;
}
