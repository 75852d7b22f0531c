/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* An array of addresses, with a hash table of their indices that is at most half full. */
#include "core/address_vector.h"

#include <assert.h>
#include <stdlib.h>

#include "base/log.h"

#define FIRST_CAPACITY 16

/* Another process may write a shared table, so no number in it is trusted as an index. */
struct address_table {
	uint32_t lowest_free; /* no free entry lies below it */
	uint32_t duplicates;  /* entries that have no slot, since an equal one has */
	/* After the entries come twice as many slots, each 0 or an index plus 1. */
	struct address entries[];
};

size_t address_table_size(size_t capacity)
{
	return sizeof(struct address_table) +
	       capacity * (sizeof(struct address) + 2 * sizeof(uint32_t));
}

static uint32_t *slot_at(struct address_vector *vector, size_t position)
{
	uint32_t *slots = (void *)(vector->table->entries + vector->capacity);

	return &slots[position & (2 * vector->capacity - 1)];
}

static struct address *slot_entry(struct address_vector *vector, uint32_t slot)
{
	return &vector->table->entries[(slot - 1) & (vector->capacity - 1)];
}

/* The position of the address's slot, or of the empty one where it would go. */
static size_t probe(struct address_vector *vector, const struct address *address)
{
	size_t position = (uint32_t)address_hash(address);

	for (size_t tries = 2 * vector->capacity; tries; tries--, position++) {
		uint32_t slot = *slot_at(vector, position);

		if (!slot || address_equal(slot_entry(vector, slot), address))
			break;
	}
	return position;
}

static void index_entry(struct address_vector *vector, size_t index)
{
	uint32_t *slot = slot_at(vector, probe(vector, &vector->table->entries[index]));

	if (*slot)
		vector->table->duplicates++;
	else
		*slot = (uint32_t)index + 1;
}

/* Empties a slot, and places anew those behind it that a search would no longer reach. */
static void vacate(struct address_vector *vector, size_t position)
{
	*slot_at(vector, position) = 0;
	for (size_t tries = vector->capacity; tries && *slot_at(vector, ++position); tries--) {
		uint32_t slot = *slot_at(vector, position);

		*slot_at(vector, position) = 0;
		*slot_at(vector, probe(vector, slot_entry(vector, slot))) = slot;
	}
}

/* Of a vector that is full. */
static int grow(struct address_vector *vector)
{
	size_t count = vector->capacity;
	size_t capacity = count ? 2 * count : FIRST_CAPACITY;

	if (vector->borrowed || capacity > ADDRESS_VECTOR_MAX)
		return log_error(-FI_ENOSPC, "the address vector is full, with %zu entries", count);

	struct address_table *table = calloc(1, address_table_size(capacity));

	if (!table)
		return log_error(-FI_ENOMEM, "out of memory for %zu addresses", capacity);
	if (count)
		memcpy(table->entries, vector->table->entries, count * sizeof(struct address));
	free(vector->table);
	vector->table = table;
	vector->capacity = capacity;
	for (size_t i = 0; i < count; i++)
		index_entry(vector, i);
	return 0;
}

void address_vector_open(struct address_vector *vector, unsigned int context_bits)
{
	*vector = (struct address_vector){.mutex = PTHREAD_MUTEX_INITIALIZER,
					  .context_bits = context_bits};
}

void address_vector_close(struct address_vector *vector)
{
	if (!vector->borrowed)
		free(vector->table);
	pthread_mutex_destroy(&vector->mutex);
}

void address_vector_borrow(struct address_vector *vector, void *table, size_t capacity)
{
	vector->table = table;
	vector->capacity = capacity;
	vector->borrowed = true;
}

ssize_t address_vector_insert(struct address_vector *vector, const struct address *address)
{
	pthread_mutex_lock(&vector->mutex);

	assert(vector->table || !vector->capacity);

	size_t index = vector->table ? min_size(vector->table->lowest_free, vector->capacity) : 0;

	while (index < vector->capacity && vector->table->entries[index].family)
		index++;

	int error = index < vector->capacity ? 0 : grow(vector);

	if (!error) {
		vector->table->entries[index] = *address;
		vector->table->lowest_free = (uint32_t)index + 1;
		index_entry(vector, index);
	}
	pthread_mutex_unlock(&vector->mutex);
	return error ? error : (ssize_t)index;
}

/* The index of an entry that holds the address, or the capacity. */
static size_t scan(struct address_vector *vector, const struct address *address)
{
	size_t index = 0;

	while (index < vector->capacity && !address_equal(&vector->table->entries[index], address))
		index++;
	return index;
}

void address_vector_remove(struct address_vector *vector, size_t index)
{
	pthread_mutex_lock(&vector->mutex);

	struct address_table *table = vector->table;
	struct address address = table->entries[index];
	size_t position = probe(vector, &address);
	uint32_t *slot = slot_at(vector, position);

	table->entries[index] = (struct address){0};
	table->lowest_free = (uint32_t)min_size(table->lowest_free, index);

	size_t heir = table->duplicates ? scan(vector, &address) : vector->capacity;

	if (heir < vector->capacity) {
		table->duplicates--;
		if (*slot == index + 1)
			*slot = (uint32_t)heir + 1;
	} else {
		vacate(vector, position);
	}
	pthread_mutex_unlock(&vector->mutex);
}

bool address_vector_lookup(struct address_vector *vector, fi_addr_t fi_addr, size_t *index,
			   unsigned int *context, struct address *address)
{
	unsigned int bits = vector->context_bits;
	size_t at = fi_addr & (UINT64_MAX >> bits);

	pthread_mutex_lock(&vector->mutex);

	bool found = at < vector->capacity && vector->table->entries[at].family;

	if (found) {
		*index = at;
		*context = bits ? (unsigned int)(fi_addr >> (64 - bits)) : 0;
		*address = vector->table->entries[at];
	}
	pthread_mutex_unlock(&vector->mutex);
	return found;
}

fi_addr_t address_vector_find(struct address_vector *vector, const struct address *address)
{
	pthread_mutex_lock(&vector->mutex);

	uint32_t slot = vector->table ? *slot_at(vector, probe(vector, address)) : 0;
	bool found = slot && slot <= vector->capacity;

	pthread_mutex_unlock(&vector->mutex);
	return found ? slot - 1 : FI_ADDR_NOTAVAIL;
}
