/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* A map from 64-bit keys to pointers other than NULL. All zeros is an empty map. */
#pragma once

#include "base/compiler.h"

struct hash_slot {
	uint64_t key;
	void *value;
};

struct hash {
	struct hash_slot *slots;
	size_t capacity; /* 0 or a power of two */
	size_t count;
};

/* Declares slot. The body must not insert or remove. */
#define hash_for_each(hash, slot) \
	for (struct hash_slot *slot = hash_next(hash, NULL); slot; slot = hash_next(hash, slot))

static inline uint64_t hash_mix(uint64_t value)
{
	value = (value ^ value >> 32) * UINT64_C(0x9e3779b97f4a7c15);
	value = (value ^ value >> 29) * UINT64_C(0xbf58476d1ce4e5b9);
	return value ^ value >> 32;
}

static inline size_t hash_home(const struct hash *hash, uint64_t key)
{
	return (key * UINT64_C(0x9e3779b97f4a7c15)) >> (__builtin_clzl(hash->capacity) + 1);
}

/* The key's slot, or the empty one where it would go. The map has a capacity. */
static inline struct hash_slot *hash_probe(const struct hash *hash, uint64_t key)
{
	size_t at = hash_home(hash, key);

	while (hash->slots[at].value && hash->slots[at].key != key)
		at = (at + 1) & (hash->capacity - 1);
	return &hash->slots[at];
}

static inline void *hash_find(const struct hash *hash, uint64_t key)
{
	return hash->count ? hash_probe(hash, key)->value : NULL;
}

bool hash_grow(struct hash *hash);

/* After true, the next hash_set() cannot fail. */
static inline bool hash_reserve(struct hash *hash)
{
	return likely(2 * hash->count < hash->capacity) || hash_grow(hash);
}

/* Inserts or replaces. Returns false when memory has run out; replacing never fails. */
bool hash_set(struct hash *hash, uint64_t key, void *value);
/* Returns the value that the key had, or NULL. */
void *hash_remove(struct hash *hash, uint64_t key);
struct hash_slot *hash_next(const struct hash *hash, struct hash_slot *after);
/* Leaves an empty map. */
void hash_clear(struct hash *hash);
/* Not cryptographic. */
uint64_t hash_bytes(const void *bytes, size_t length);
