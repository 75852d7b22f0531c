/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Grows, sorts and frees vectors, and adds to hash tables. */
#include "weft/collections.h"

#include <stdlib.h>
#include <string.h>

#include "weft/output.h"

void vector_add(struct vector *vector, void *item)
{
	vector->items = grow_array(vector->items, vector->count, sizeof(item));
	vector->items[vector->count++] = item;
}

void vector_sort(struct vector *vector, int (*compare)(const void *left, const void *right))
{
	if (vector->count)
		qsort(vector->items, vector->count, sizeof(*vector->items), compare);
}

void vector_free(struct vector *vector)
{
	while (vector->count)
		free(vector->items[--vector->count]);
	free(vector->items);
	vector->items = NULL;
}

void hash_put(struct hash *hash, uint64_t key, void *value)
{
	if (!hash_set(hash, key, value))
		exit(fail("out of memory"));
}

uint64_t hash_text(const char *text)
{
	return hash_bytes(text, strlen(text));
}
