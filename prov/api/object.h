/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* What all of libfabric's objects have in common here. */
#pragma once

#include <stdlib.h>
#include <unistd.h>

#include <rdma/fabric.h>
#include <rdma/fi_endpoint.h>

#include "base/list.h"
#include "base/log.h"

/* Fills a slot of an ops table: libfabric calls most unchecked. It does check tostr. */
#define UNSUPPORTED ((void *)object_unsupported)

#define OBJECT_OPS(close_object, bind_object, control_object)                                    \
	{                                                                                        \
		.size = sizeof(struct fi_ops), .close = (close_object), .bind = (bind_object),   \
		.control = (control_object), .ops_open = object_open_ops, .ops_set = UNSUPPORTED \
	}

/* How many other objects depend on one. */
typedef _Atomic size_t user_count;

/*
 * Every close begins with this, and leaves such an object as it is: at the fork, another thread
 * may have held its locks with a change half made.
 */
static inline bool object_is_inherited(pid_t opener)
{
	return opener != getpid();
}

ssize_t object_unsupported(void);
int object_open_ops(struct fid *fid, const char *name, uint64_t flags, void **ops, void *context);
/* Zeroed and on cache lines of its own, or NULL, logged. */
void *object_allocate(size_t size, const char *what);
/* 0, or -FI_EBUSY, logged. */
int object_check_unused(user_count *users, const char *what);
/* 0, or -FI_EBADFLAGS, logged. */
int object_check_flags(uint64_t flags, uint64_t allowed, const char *what);
/* Copies what fits, and sets *size to the length. Returns 0 or -FI_ETOOSMALL. */
int object_copy_out(void *to, size_t *size, const void *from, size_t length);
/*
 * Sets an error entry's err_data and err_data_size. The bytes go to the caller's buffer if it gave
 * one, and otherwise to the queue's own. Before version 1.5, an entry has no size: pass NULL.
 */
void object_give_error_data(void **data, size_t *size, void *own, const void *bytes, size_t length);
/* Serves fi_cq_strerror() and fi_eq_strerror(). */
const char *object_describe_error(int error, char *buffer, size_t size);
