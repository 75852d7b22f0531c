/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Open addressing with linear probing, at most half full. */
#include "base/hash.h"

#include <stdlib.h>
#include <string.h>

bool hash_grow(struct hash *hash)
{
	struct hash larger = {.capacity = max_size(2 * hash->capacity, 8), .count = hash->count};

	larger.slots = calloc(larger.capacity, sizeof(*larger.slots));
	if (!larger.slots)
		return false;
	hash_for_each (hash, slot)
		*hash_probe(&larger, slot->key) = *slot;
	free(hash->slots);
	*hash = larger;
	return true;
}

bool hash_set(struct hash *hash, uint64_t key, void *value)
{
	if (!hash_reserve(hash) && !hash_find(hash, key))
		return false;

	struct hash_slot *slot = hash_probe(hash, key);

	hash->count += !slot->value;
	*slot = (struct hash_slot){key, value};
	return true;
}

void *hash_remove(struct hash *hash, uint64_t key)
{
	if (!hash->count)
		return NULL;

	size_t mask = hash->capacity - 1;
	size_t gap = (size_t)(hash_probe(hash, key) - hash->slots);
	void *value = hash->slots[gap].value;

	if (!value)
		return NULL;
	/* Close the gap with each later entry whose probe passed through it. */
	for (size_t at = (gap + 1) & mask; hash->slots[at].value; at = (at + 1) & mask) {
		if (((at - hash_home(hash, hash->slots[at].key)) & mask) >= ((at - gap) & mask)) {
			hash->slots[gap] = hash->slots[at];
			gap = at;
		}
	}
	hash->slots[gap].value = NULL;
	hash->count--;
	return value;
}

struct hash_slot *hash_next(const struct hash *hash, struct hash_slot *after)
{
	for (size_t at = after ? (size_t)(after - hash->slots) + 1 : 0; at < hash->capacity; at++)
		if (hash->slots[at].value)
			return &hash->slots[at];
	return NULL;
}

void hash_clear(struct hash *hash)
{
	free(hash->slots);
	*hash = (struct hash){0};
}

uint64_t hash_bytes(const void *bytes, size_t length)
{
	uint64_t digest = hash_mix(length + 1);

	for (size_t at = 0; at < length; at += sizeof(uint64_t)) {
		uint64_t word = 0;

		memcpy(&word, (const char *)bytes + at, min_size(sizeof(word), length - at));
		digest = hash_mix(digest ^ word) + at;
	}
	return digest;
}
