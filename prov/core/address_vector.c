/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* An array of addresses, with a hash table of their indices that is at most half full. */
#include "core/address_vector.h"

#include <assert.h>
#include <stdlib.h>

#include "base/log.h"

#define FIRST_CAPACITY 16

/* Equal entries form a ring. Each number is an index plus 1. */
struct duplicates {
	uint32_t next; /* 0 in an entry that has no equal */
	uint32_t previous;
};

/*
 * Another process may write a shared table, so no number in it is trusted as an index.
 *
 * Three arrays follow the entries. Twice as many slots each hold 0, or the index plus 1 of the
 * first of some equal entries. Then come each entry's duplicates, and a heap of the holes' indices
 * with the lowest on top. Only equal entries and removals make the pages of those two resident.
 */
struct address_table {
	uint32_t used;	/* no entry from this one on has ever been filled */
	uint32_t holes; /* the free entries below that */
	struct address entries[];
};

size_t address_table_size(size_t capacity)
{
	return sizeof(struct address_table) +
	       capacity *
		       (sizeof(struct address) + 3 * sizeof(uint32_t) + sizeof(struct duplicates));
}

static uint32_t *slot_at(struct address_vector *vector, size_t position)
{
	uint32_t *slots = (void *)(vector->table->entries + vector->capacity);

	return &slots[position & (2 * vector->capacity - 1)];
}

static struct duplicates *duplicates_of(struct address_vector *vector, uint32_t number)
{
	struct duplicates *duplicates = (void *)(slot_at(vector, 0) + 2 * vector->capacity);

	return &duplicates[(number - 1) & (vector->capacity - 1)];
}

static uint32_t *hole_at(struct address_vector *vector, size_t position)
{
	uint32_t *holes = (void *)(duplicates_of(vector, 1) + vector->capacity);

	return &holes[position & (vector->capacity - 1)];
}

static void add_hole(struct address_vector *vector, uint32_t index)
{
	size_t at = vector->table->holes++;

	for (; at && *hole_at(vector, (at - 1) / 2) > index; at = (at - 1) / 2)
		*hole_at(vector, at) = *hole_at(vector, (at - 1) / 2);
	*hole_at(vector, at) = index;
}

static size_t take_lowest_hole(struct address_vector *vector)
{
	size_t count = --vector->table->holes;
	uint32_t lowest = *hole_at(vector, 0);
	uint32_t last = *hole_at(vector, count);
	size_t at = 0;

	for (size_t child; (child = 2 * at + 1) < count; at = child) {
		child += child + 1 < count && *hole_at(vector, child + 1) < *hole_at(vector, child);
		if (last < *hole_at(vector, child))
			break;
		*hole_at(vector, at) = *hole_at(vector, child);
	}
	*hole_at(vector, at) = last;
	return lowest;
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
	uint32_t first = *slot;
	uint32_t number = (uint32_t)index + 1;

	if (!first) {
		*slot = number;
		return;
	}

	uint32_t last =
		duplicates_of(vector, first)->next ? duplicates_of(vector, first)->previous : first;

	*duplicates_of(vector, number) = (struct duplicates){first, last};
	duplicates_of(vector, last)->next = number;
	duplicates_of(vector, first)->previous = number;
}

/* Takes an entry out of its ring. Returns the number of the next one there, or 0. */
static uint32_t leave_duplicates(struct address_vector *vector, uint32_t number)
{
	struct duplicates duplicates = *duplicates_of(vector, number);

	if (!duplicates.next)
		return 0;
	*duplicates_of(vector, number) = (struct duplicates){0};
	if (duplicates.next == number)
		return 0;
	duplicates_of(vector, duplicates.previous)->next = duplicates.next;
	duplicates_of(vector, duplicates.next)->previous = duplicates.previous;
	return duplicates.next;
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
	table->used = (uint32_t)count;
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

static ssize_t take_index(struct address_vector *vector)
{
	assert(vector->table || !vector->capacity);

	int error = 0;

	if (!vector->table || (!vector->table->holes && vector->table->used >= vector->capacity))
		error = grow(vector);
	if (error)
		return error;

	size_t index = vector->table->holes ? take_lowest_hole(vector) : vector->table->used++;

	return (ssize_t)(index & (vector->capacity - 1));
}

ssize_t address_vector_insert(struct address_vector *vector, const struct address *address)
{
	pthread_mutex_lock(&vector->mutex);

	ssize_t index = take_index(vector);

	if (index >= 0) {
		vector->table->entries[index] = *address;
		index_entry(vector, index);
	}
	pthread_mutex_unlock(&vector->mutex);
	return index;
}

void address_vector_remove(struct address_vector *vector, size_t index)
{
	pthread_mutex_lock(&vector->mutex);

	size_t position = probe(vector, &vector->table->entries[index]);
	uint32_t *slot = slot_at(vector, position);
	uint32_t successor = leave_duplicates(vector, (uint32_t)index + 1);

	vector->table->entries[index] = (struct address){0};
	add_hole(vector, (uint32_t)index);
	if (!successor)
		vacate(vector, position);
	else if (*slot == index + 1)
		*slot = successor;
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
