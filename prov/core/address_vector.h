/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * Addresses by index, and indices by address, in 28 to 56 resident bytes each. An fi_addr_t is the
 * index, below any receive context bits. The lock is a leaf.
 */
#pragma once

#include <pthread.h>

#include <rdma/fabric.h>

#include "base/address.h"

#define ADDRESS_VECTOR_MAX ((size_t)1 << 30)

/* One block without pointers, so that processes can share it. All zeros is an empty table. */
struct address_table;

struct address_vector {
	pthread_mutex_t mutex;
	struct address_table *table;
	size_t capacity; /* 0 or a power of two */
	unsigned int context_bits;
	bool borrowed; /* the table is the caller's, and cannot grow */
};

void address_vector_open(struct address_vector *vector, unsigned int context_bits);
void address_vector_close(struct address_vector *vector);
size_t address_table_size(size_t capacity);
/* Makes a new vector use the caller's table. The caller keeps other processes' changes apart. */
void address_vector_borrow(struct address_vector *vector, void *table, size_t capacity);

/* Returns the lowest free index, also for an address that it holds already, or an error. */
ssize_t address_vector_insert(struct address_vector *vector, const struct address *address);
/* index is one that address_vector_lookup() gave. */
void address_vector_remove(struct address_vector *vector, size_t index);
bool address_vector_lookup(struct address_vector *vector, fi_addr_t fi_addr, size_t *index,
			   unsigned int *context, struct address *address);
/* FI_ADDR_NOTAVAIL if absent. */
fi_addr_t address_vector_find(struct address_vector *vector, const struct address *address);
