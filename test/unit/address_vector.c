/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Tests of core/address_vector. */
#include "core/address_vector.h"

#include <stdlib.h>
#include <sys/mman.h>

#include "unit.h"

#define PORTS 40
#define ENTRIES 100

static struct address at_port(uint64_t port)
{
	return (struct address){.ip = {127, 0, 0, 1}, .port = port, .family = AF_INET};
}

static void compare_with(struct address_vector *vector, const uint16_t *ports)
{
	bool present[PORTS + 1] = {0};
	struct address address;
	unsigned int context;
	size_t index;

	for (size_t i = 0; i < ENTRIES; i++) {
		bool found = address_vector_lookup(vector, i, &index, &context, &address);

		if (found != !!ports[i] || (found && (address.port != ports[i] || index != i)))
			cr_assert_fail("entry %zu is wrong", i);
		present[ports[i]] = true;
	}
	for (uint16_t port = 1; port <= PORTS; port++) {
		address = at_port(port);

		fi_addr_t found = address_vector_find(vector, &address);

		if (present[port] ? found >= ENTRIES || ports[found] != port
				  : found != FI_ADDR_NOTAVAIL)
			cr_assert_fail("port %u is found at %ld", port, (long)found);
	}
}

Test(address_vector, it_agrees_with_an_array_through_growth_duplicates_and_removals)
{
	uint16_t ports[ENTRIES] = {0};
	struct address_vector vector;
	uint64_t seed = 1;

	address_vector_open(&vector, 0);
	for (int step = 0; step < 3000; step++) {
		size_t index = draw(&seed, ENTRIES);
		struct address address = at_port(1 + draw(&seed, PORTS));

		if (ports[index]) {
			address_vector_remove(&vector, index);
			ports[index] = 0;
		} else {
			for (index = 0; ports[index];)
				index++;
			cr_assert_eq(address_vector_insert(&vector, &address), (ssize_t)index);
			ports[index] = address.port;
		}
		compare_with(&vector, ports);
	}
	address_vector_close(&vector);
}

Test(address_vector, a_borrowed_table_is_seen_by_both_users_and_cannot_grow)
{
	void *table = calloc(1, address_table_size(4));
	struct address_vector writer, reader;
	struct address address;
	unsigned int context;
	size_t index;

	address_vector_open(&writer, 0);
	address_vector_open(&reader, 4);
	address_vector_borrow(&writer, table, 4);
	address_vector_borrow(&reader, table, 4);
	capture_begin();
	for (int i = 0; i <= 4; i++) {
		address = at_port(10 + i);
		cr_assert_eq(address_vector_insert(&writer, &address), i < 4 ? i : -FI_ENOSPC);
	}
	cr_assert(strstr(capture_end(), "full"));
	cr_assert(address_vector_lookup(&reader, 9ULL << 60 | 3, &index, &context, &address));
	cr_assert(index == 3 && context == 9 && address.port == 13);

	/* What another process scribbles leads to no index outside the table. */
	memset(table, 0xff, address_table_size(4));
	cr_assert_eq(address_vector_find(&reader, &address), FI_ADDR_NOTAVAIL);
	address_vector_close(&writer);
	address_vector_close(&reader);
	free(table);
}

/* The middle entries are out of the process's reach, so that a walk through them faults. */
Test(address_vector, neither_a_duplicate_nor_a_hole_makes_it_walk_the_entries)
{
	size_t capacity = 1 << 15;
	size_t size = address_table_size(capacity);
	size_t page = sysconf(_SC_PAGESIZE);
	char *table = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	struct address first = at_port(1), middle = at_port(2), last = at_port(3);
	struct address_vector vector;
	ssize_t end = (ssize_t)capacity - 1;

	cr_assert_neq(table, MAP_FAILED);
	address_vector_open(&vector, 0);
	address_vector_borrow(&vector, table, capacity);
	for (ssize_t i = 0; i < end; i++)
		address_vector_insert(&vector, i ? &middle : &first);
	cr_assert_eq(address_vector_insert(&vector, &first), end);
	cr_assert_eq(mprotect(table + page, page, PROT_NONE), 0);

	address_vector_remove(&vector, 0);
	cr_assert_eq(address_vector_find(&vector, &first), (fi_addr_t)end);
	address_vector_remove(&vector, end);
	cr_assert_eq(address_vector_find(&vector, &first), FI_ADDR_NOTAVAIL);
	cr_assert_eq(address_vector_insert(&vector, &last), 0);
	cr_assert_eq(address_vector_insert(&vector, &last), end);
	address_vector_close(&vector);
	munmap(table, size);
}
