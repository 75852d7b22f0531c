/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* What can be registered, and how peers then name it, in both modes. */
#include "transfer.h"

#include <sys/mman.h>

static struct pair open_in(enum region_mode mode)
{
	in_case("%s mode", mode == BASIC ? "basic" : "scalable");
	return pair_open(&(struct options){.mode = mode});
}

/* Writes and reads back, twice over, since only a key's first use has to look it up. */
static void check_reachable(struct pair pair, struct remote remote, void *memory, size_t size)
{
	static uint64_t seed;
	char *local = buffer_new(size);

	for (int use = 0; use < 2; use++) {
		pattern_fill(local, size, ++seed);
		run(WRITE, pair, local, size, .remote = remote);
		check_pattern(memory, size, seed);
		pattern_fill(memory, size, ++seed);
		run(READ, pair, local, size, .remote = remote);
		check_pattern(local, size, seed);
	}
}

api_test(region, any_key_is_the_applications_to_choose_once)
{
	static const uint64_t keys[] = {
		0, 1, 1ULL << 32, 1ULL << 32 | 1, 1ULL << 63, UINT64_MAX - 1};
	struct pair pair = open_in(SCALABLE);
	struct region *regions[COUNT_OF(keys)];
	struct fid_mr *mr;

	for (size_t i = 0; i < COUNT_OF(keys); i++)
		regions[i] =
			region_open_keyed(pair.b, buffer_new(100), 100, REMOTE_ACCESS, keys[i]);
	for (size_t i = 0; i < COUNT_OF(keys); i++) {
		check_equal(
			fi_mr_reg(pair.b->domain, &mr, 8, REMOTE_ACCESS, 0, keys[i], 0, &mr, NULL),
			-FI_ENOKEY);
		check_reachable(pair, regions[i]->remote, regions[i]->memory, 100);
	}
}

api_test(region, in_basic_mode_the_provider_chooses_distinct_keys)
{
	struct pair pair = open_in(BASIC);
	struct region *first = region_open_keyed(pair.b, buffer_new(64), 64, REMOTE_ACCESS, 7);
	struct region *second = region_open_keyed(pair.b, buffer_new(64), 64, REMOTE_ACCESS, 7);

	check(first->remote.key != second->remote.key);
	check_reachable(pair, first->remote, first->memory, 64);
	check_reachable(pair, second->remote, second->memory, 64);
}

api_test(region, any_alignment_will_do)
{
	static const size_t places[][2] = {{1, 1}, {4095, 2}, {7, 4096}, {4093, 70001}};

	for_each_mode (mode) {
		struct pair pair = open_in(mode);

		for (size_t i = 0; i < COUNT_OF(places); i++) {
			size_t offset = places[i][0], size = places[i][1];
			char *memory = buffer_new(offset + size + 4096);
			struct region *region =
				region_open(pair.b, memory + offset, size, REMOTE_ACCESS);

			check_reachable(pair, region->remote, region->memory, size);
			check_filled(memory, offset, 0);
			check_filled(memory + offset + size, 4096, 0);
		}
	}
}

api_test(region, vectors_and_attributes_register_pieces_end_to_end)
{
	const size_t size = 100000;

	for_each_mode (mode) {
		struct pair pair = open_in(mode);
		size_t limit = pair.b->info->domain_attr->mr_iov_limit;
		char *out = buffer_patterned(size, 1);

		check(limit >= 1 && limit <= 4);
		for (size_t count = 1; count <= limit; count++) {
			struct iovec pieces[4];
			struct fi_mr_attr attributes = {.mr_iov = pieces,
							.iov_count = count,
							.access = REMOTE_ACCESS,
							.requested_key = count,
							.context = out};
			char *in = buffer_new(size);
			struct remote remote;
			struct fid_mr *mr;

			vector_scatter(pieces, count, buffer_new(size), size);
			check_ok(count % 2 ? fi_mr_regattr(pair.b->domain, &attributes, 0, &mr)
					   : fi_mr_regv(pair.b->domain, pieces, count,
							REMOTE_ACCESS, 0, count, 0, &mr, out));
			check(mr->fid.context == out);
			check_ok(fi_mr_enable(mr));
			remote.address = mode == BASIC ? (uintptr_t)pieces[0].iov_base : 0;
			remote.key = fi_mr_key(mr);
			run(WRITE, pair, out, size, .remote = remote);
			check_vector(pieces, count, size, 1);
			run(READ, pair, in, size - 9, .remote = remote, .offset = 9);
			check_ok(memcmp(in, out + 9, size - 9));
			check_ok(fi_close(&mr->fid));
		}
	}
}

api_test(region, a_raw_key_maps_to_one_that_works)
{
	for_each_mode (mode) {
		struct pair pair = open_in(mode);
		struct region *region = region_new(pair.b, 100);
		struct remote remote;
		uint8_t raw[64];
		size_t size = 0;

		check_equal(fi_mr_raw_attr(region->mr, &remote.address, raw, &size, 0),
			    -FI_ETOOSMALL);
		check(size > 0 && size <= sizeof(raw));
		check_ok(fi_mr_raw_attr(region->mr, &remote.address, raw, &size, 0));
		check_ok(fi_mr_map_raw(pair.a->domain, remote.address, raw, size, &remote.key, 0));
		check_reachable(pair, remote, region->memory, 100);
		check_ok(fi_mr_unmap_key(pair.a->domain, remote.key));
	}
}

api_test(region, one_of_the_whole_address_space_reaches_heap_stack_and_data)
{
	static char data[5000];
	struct pair pair = open_in(SCALABLE);
	uint64_t key = region_open(pair.b, NULL, SIZE_MAX, REMOTE_ACCESS)->remote.key;
	char stack[5000], *mapped = buffer_new(LARGEST_SIZE), *heap = malloc(5000);
	uint64_t one = 1;

	check_reachable(pair, (struct remote){(uintptr_t)data, key}, data, sizeof(data));
	check_reachable(pair, (struct remote){(uintptr_t)stack, key}, stack, sizeof(stack));
	check_reachable(pair, (struct remote){(uintptr_t)heap, key}, heap, 5000);
	check_reachable(pair, (struct remote){(uintptr_t)mapped, key}, mapped, LARGEST_SIZE);
	free(heap);
	run_failing(FI_EFAULT, WRITE, pair, &one, 8, .remote = {8, key});
	run_failing(FI_EFAULT, READ, pair, &one, 8, .remote = {1ULL << 63, key});
	run_failing(FI_EFAULT, ADD, pair, &one, 8, .remote = {8, key});
}

api_test(region, one_larger_than_the_memlock_limit_works_throughout)
{
	const size_t size = 5 * GIB;

	for_each_mode (mode) {
		struct pair pair = open_in(mode);
		struct region *region = region_new(pair.b, size);

		for (size_t offset = 0; offset < size; offset += 2 * GIB + 256 * MIB - 5000) {
			struct remote remote = {region->remote.address + offset,
						region->remote.key};

			check_reachable(pair, remote, region->memory + offset, 20000);
		}
		fixture_reset();
	}
}

api_test(region, read_only_memory_can_be_read)
{
	for_each_mode (mode) {
		struct pair pair = open_in(mode);
		char *memory = buffer_patterned(LARGEST_SIZE, 1), *in = buffer_new(LARGEST_SIZE);
		struct region *region;

		check_ok(mprotect(memory, LARGEST_SIZE, PROT_READ));
		region = region_open(pair.b, memory, LARGEST_SIZE, FI_REMOTE_READ);
		for_few_sizes (size) {
			run(READ, pair, in, size, .remote = region->remote);
			check_pattern(in, size, 1);
		}
		memset(in, 0, 64);
		run(ATOMIC_READ, pair, in, 64, .remote = region->remote);
		check_pattern(in, 64, 1);
		region = region_new(pair.b, LARGEST_SIZE);
		run(WRITE, pair, memory, LARGEST_SIZE, .remote = region->remote);
		check_pattern(region->memory, LARGEST_SIZE, 1);
	}
}

api_test(region, the_same_memory_serves_several_domains)
{
	char *memory = buffer_new(70000);
	struct region *regions[2];
	struct pair pairs[2];

	for_each_mode (mode) {
		pairs[mode] = open_in(mode);
		regions[mode] = region_open(pairs[mode].b, memory, 70000, REMOTE_ACCESS);
	}
	for_each_mode (mode)
		check_reachable(pairs[mode], regions[mode]->remote, memory, 70000);
	region_close(regions[BASIC]);
	check_reachable(pairs[SCALABLE], regions[SCALABLE]->remote, memory, 70000);
}

api_test(region, every_endpoint_of_the_domain_serves_it_and_no_other)
{
	struct pair pair = open_in(SCALABLE);
	struct region *region = region_new(pair.b, 100);
	struct pair inside = pair_join(
		pair.a, node_open(&(struct options){.mode = SCALABLE, .neighbor = pair.b}));
	struct pair outside = pair_join(pair.a, node_open(&pair.b->options));

	check_reachable(pair, region->remote, region->memory, 100);
	check_reachable(inside, region->remote, region->memory, 100);
	run_failing(FI_ENOKEY, WRITE, outside, "stray", 5, .remote = region->remote);
}

api_test(region, a_closed_ones_key_can_name_other_memory_at_once)
{
	struct pair pair = open_in(SCALABLE);
	char *previous = buffer_new(1);
	size_t previous_size = 0;

	for (size_t round = 0; round < 12; round++) {
		size_t size = few_sizes[round % (few_size_count - 1)];
		struct region *region =
			region_open_keyed(pair.b, buffer_new(size), size, REMOTE_ACCESS, 42);

		check_reachable(pair, region->remote, region->memory, size);
		check_filled(previous, previous_size, 0);
		region_close(region);
		previous = memset(region->memory, 0, size);
		previous_size = size;
	}
}

api_test(region, a_write_that_outlasts_its_region_spares_the_next_with_that_key)
{
	struct pair pair = pair_open(&(struct options){.mode = SCALABLE});
	uint8_t *source = buffer_patterned(LARGEST_SIZE, 1);
	uint8_t *old = buffer_new(LARGEST_SIZE);
	uint8_t *new = buffer_new(LARGEST_SIZE);
	struct region *region = region_open_keyed(pair.b, old, LARGEST_SIZE, REMOTE_ACCESS, 7);

	pair_settle(&pair);
	start(WRITE, pair.a, pair.to_b, source, LARGEST_SIZE, .remote = region->remote);
	wait_until(landed(old, source, 8));
	region_close(region);
	region_open_keyed(pair.b, new, LARGEST_SIZE, REMOTE_ACCESS, 7);

	int error = await_any(pair.a->send_cq).error;

	if (error)
		check_equal(error, FI_ENOKEY);
	else
		check_pattern(old, LARGEST_SIZE, 1);
	check_filled(new, LARGEST_SIZE, 0);
}

api_test(region, a_scalable_one_follows_its_pages_when_they_are_replaced)
{
	const size_t size = 64 * KIB;
	struct pair pair = open_in(SCALABLE);
	struct region *region = region_new(pair.b, size);
	struct iovec whole = {region->memory, size};

	for (int way = 0; way < 4; way++) {
		in_case("way %d", way);
		check_reachable(pair, region->remote, region->memory, size);
		if (way % 2)
			check_ok(madvise(region->memory, size, MADV_DONTNEED));
		else
			map_anew(region->memory, size);
		if (way < 2)
			check_ok(fi_mr_refresh(region->mr, &whole, 1, 0));
		else
			nodes_poll();
	}
	check_reachable(pair, region->remote, region->memory, size);
}
