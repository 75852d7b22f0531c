/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Vectors and hash tables that end the command when memory has run out. */
#pragma once

#include "base/hash.h"

#define COMPARE(a, b) (((a) > (b)) - ((a) < (b)))

/* A growing array of pointers. All zeros is an empty one. */
struct vector {
	void **items;
	size_t count;
};

/* Declares item, a pointer to type. */
#define vector_for_each(vector, type, item)                                         \
	for (type **item##_at = (type **)(vector)->items, *item;                    \
	     item##_at && item##_at < (type **)(vector)->items + (vector)->count && \
	     (item = *item##_at);                                                   \
	     item##_at++)

void vector_add(struct vector *vector, void *item);
/* The comparison gets pointers to the items' pointers. */
void vector_sort(struct vector *vector, int (*compare)(const void *left, const void *right));
/* Frees the items too. */
void vector_free(struct vector *vector);

void hash_put(struct hash *hash, uint64_t key, void *value);
uint64_t hash_text(const char *text);
