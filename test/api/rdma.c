/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Which accesses the adapters carry out, and what they cost in sends and registrations. */
#include "census.h"
#include "trouble.h"

#include <fcntl.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#define SIZE (128 * KIB)
/* More than the frames of any one access by RDMA, and far less than its payload. */
#define FRAME_BYTES 512

static struct pair open_connected(struct options options)
{
	struct pair pair = pair_open(&options);

	pair_settle(&pair);
	return pair;
}

static void write_and_read(struct pair pair, struct region *region, uint8_t *local, size_t size)
{
	static uint64_t seed;

	pattern_fill(local, size, ++seed);
	run(WRITE, pair, local, size, .remote = region->remote);
	check_pattern(region->memory, size, seed);
	pattern_fill(region->memory, size, ++seed);
	run(READ, pair, local, size, .remote = region->remote);
	check_pattern(local, size, seed);
}

static void own_basic_regions(struct process *parent, long unused)
{
	struct node *node = node_open(NULL);
	struct region *regions[] = {
		region_open(node, buffer_patterned(SIZE, 1), SIZE, FI_REMOTE_READ),
		region_open(node, buffer_new(SIZE), SIZE, FI_REMOTE_WRITE)};

	process_connect(parent, node);
	start(RECEIVE, node, ANY, NULL, 0);
	await(node->receive_cq, NULL);
	for (size_t i = 0; i < COUNT_OF(regions); i++)
		process_tell(parent, &regions[i]->remote, sizeof(struct remote));
	process_meet(parent);
	check_pattern(regions[1]->memory, SIZE, 2);
}

api_test(rdma, a_basic_regions_first_access_finishes_while_its_owner_is_stopped)
{
	only_on_verbs();

	struct process *child = process_start(own_basic_regions, 0);
	struct pair pair = {.a = node_open(NULL)};
	struct remote readable, writable;
	uint8_t *in = buffer_new(SIZE);

	pair.to_b = process_connect(child, pair.a);
	run(SEND, pair, NULL, 0);
	process_hear(child, &readable, sizeof(readable));
	process_hear(child, &writable, sizeof(writable));
	process_stop(child);
	census_begin(pair.a);
	run(WRITE, pair, buffer_patterned(SIZE, 2), SIZE, .remote = writable,
	    .flags = FI_DELIVERY_COMPLETE);
	run(READ, pair, in, SIZE, .remote = readable);
	check_equal(census_end().sends, 0);
	check_pattern(in, SIZE, 1);
	process_resume(child);
	process_meet(child);
	process_join(child);
}

api_test(rdma, a_region_that_is_read_once_is_pinned_once_and_not_copied)
{
	const size_t rounds = 4;

	only_on_verbs();
	for_each_mode (mode) {
		struct pair pair = open_connected((struct options){.mode = mode});
		struct region *first = region_new(pair.b, SIZE);
		uint8_t *memory = buffer_new(4 * SIZE), *in = buffer_new(SIZE);

		in_case("mode %d", mode);
		run(READ, pair, in, SIZE, .remote = first->remote);
		census_begin(pair.a);
		for (size_t i = 0; i < rounds; i++) {
			struct region *region =
				region_open(pair.b, memory + i * SIZE, SIZE, FI_REMOTE_READ);

			pattern_fill(region->memory, SIZE, i);
			run(READ, pair, in, SIZE, .remote = region->remote);
			check_pattern(in, SIZE, i);
			region_close(region);
		}

		struct census census = census_end();

		check_equal(census.registered_bytes, rounds * SIZE);
		/* LOOKUP, GRANT, RETURN, and a REVOKE that may cross it. */
		check(census.sends <= (mode == BASIC ? 0 : 4 * rounds));
		check_equal(census.breaks, 0);
	}
}

api_test(rdma, a_fresh_send_buffer_is_pinned_one_piece_ahead_of_its_transfer)
{
	const size_t size = 9 * MIB;

	only_on_verbs();

	struct pair pair = open_connected((struct options){0});
	uint8_t *out = buffer_patterned(size, 1), *in = buffer_new(size);

	census_begin(pair.a);
	start(SEND, pair.a, pair.to_b, out, size);
	check_equal(census_so_far().registrations, 2);
	check(census_so_far().registered_bytes < size);
	start(RECEIVE, pair.b, ANY, in, size);
	await(pair.b->receive_cq, NULL);
	await(pair.a->send_cq, NULL);
	check_equal(census_end().registered_bytes, 2 * size);
	check_pattern(in, size, 1);
}

/* Writes the buffer, reads it back and receives into it, by plain and by vector calls. */
static void move_described(struct pair pair, struct region *remote, uint8_t *local,
			   void *descriptor)
{
	static uint64_t seed;
	struct iovec iov = {local, SIZE};

	pattern_fill(local, SIZE, ++seed);
	check_ok(fi_write(pair.a->ep, local, SIZE, descriptor, pair.to_b, remote->remote.address,
			  remote->remote.key, NULL));
	await(pair.a->send_cq, NULL);
	check_pattern(remote->memory, SIZE, seed);
	pattern_fill(remote->memory, SIZE, ++seed);
	check_ok(fi_readv(pair.a->ep, &iov, &descriptor, 1, pair.to_b, remote->remote.address,
			  remote->remote.key, NULL));
	await(pair.a->send_cq, NULL);
	check_pattern(local, SIZE, seed);
	pattern_fill(remote->memory, SIZE, ++seed);
	check_ok(fi_recv(pair.a->ep, local, SIZE, descriptor, FI_ADDR_UNSPEC, NULL));
	check_ok(
		fi_send(pair.b->ep, remote->memory, SIZE, fi_mr_desc(remote->mr), pair.to_a, NULL));
	await(pair.a->receive_cq, NULL);
	await(pair.b->send_cq, NULL);
	check_pattern(local, SIZE, seed);
}

api_test(rdma, a_buffer_in_a_basic_region_is_never_registered_again)
{
	static const uint64_t rights[] = {FI_SEND | FI_RECV | FI_READ | FI_WRITE, REMOTE_ACCESS};

	only_on_verbs();

	struct pair pair = open_connected((struct options){0});
	struct region *remote = region_new(pair.b, SIZE);

	for (size_t i = 0; i < COUNT_OF(rights); i++) {
		uint8_t *shared = buffer_new(2 * SIZE);

		close(map_file(shared, 2 * SIZE));

		struct region *local = region_open(pair.a, shared, 2 * SIZE, rights[i]);

		census_begin(pair.a);
		for (size_t offset = 0; offset < SIZE; offset += SIZE / 3) {
			move_described(pair, remote, shared + offset, fi_mr_desc(local->mr));
			pattern_fill(shared + offset, SIZE, offset);
			start(RECEIVE, pair.b, ANY, remote->memory, SIZE);
			check_ok(fi_send(pair.a->ep, shared + offset, SIZE, fi_mr_desc(local->mr),
					 pair.to_b, NULL));
			await(pair.a->send_cq, NULL);
			await(pair.b->receive_cq, NULL);
			check_pattern(remote->memory, SIZE, offset);
		}
		check_equal(census_end().registrations, 0);
		region_close(local);
	}
}

api_test(rdma, an_unwatched_region_serves_only_the_buffers_that_come_with_its_descriptor)
{
	only_on_verbs();
	refuse_call(SYS_userfaultfd);

	struct pair pair = open_connected((struct options){0});
	struct region *remote = region_new(pair.b, SIZE);
	uint8_t *local = buffer_new(SIZE);
	struct region *outliving = region_open(pair.a, local, SIZE, REMOTE_ACCESS);

	census_begin(pair.a);
	move_described(pair, remote, local, fi_mr_desc(outliving->mr));
	check_equal(census_end().registrations, 0);
	map_anew(local, SIZE);
	write_and_read(pair, remote, local, SIZE);
	move_described(pair, remote, local, CONTEXT(1));
	check_ok(fi_readv(pair.a->ep, &(struct iovec){local, SIZE}, CONTEXT(8), 1, pair.to_b,
			  remote->remote.address, remote->remote.key, NULL));
	await(pair.a->send_cq, NULL);
	move_described(pair, remote, local,
		       fi_mr_desc(region_open(pair.a, local, SIZE, FI_READ | FI_WRITE)->mr));
}

api_test(rdma, a_region_that_outlives_its_memory_lends_nothing_to_the_next_buffer_there)
{
	only_on_verbs();

	struct pair pair = open_connected((struct options){0});
	struct region *remote = region_new(pair.b, SIZE);
	struct region *local = region_new(pair.a, SIZE);

	write_and_read(pair, remote, local->memory, SIZE);
	map_anew(local->memory, SIZE);
	write_and_read(pair, remote, local->memory, SIZE);
}

api_test(rdma, a_region_may_close_under_transfers_that_merely_lie_in_it)
{
	const size_t count = 6;

	only_on_verbs();

	struct pair pair = open_connected((struct options){0});
	struct region *remote = region_new(pair.b, count * SIZE);
	uint8_t *memory = buffer_new(count * SIZE);

	for (enum transfer_kind kind = WRITE; kind <= READ; kind++) {
		struct region *local = region_open(pair.a, memory, count * SIZE, REMOTE_ACCESS);

		pattern_fill(kind == WRITE ? memory : remote->memory, count * SIZE, kind);
		for (size_t i = 0; i < count; i++)
			start(kind, pair.a, pair.to_b, memory + i * SIZE, SIZE,
			      .remote = remote->remote, .offset = i * SIZE);
		region_close(local);
		await_many(pair.a->send_cq, count);
		check_pattern(kind == WRITE ? remote->memory : memory, count * SIZE, kind);
	}
}

api_test(rdma, a_scalable_region_of_a_file_is_pinned_only_for_large_accesses)
{
	only_on_verbs();

	struct pair pair = open_connected((struct options){.mode = SCALABLE});
	struct region *region = region_new(pair.b, 4 * SIZE);
	uint8_t *local = buffer_new(SIZE);
	int file = map_file(region->memory, region->size);

	write_and_read(pair, region, local, SIZE);
	census_begin(pair.a);
	warm_up(pair, region->remote, 0);
	check_equal(census_end().registrations, 0);
	census_begin(pair.a);
	for (int round = 0; round < 2; round++) {
		check_ok(fallocate(file, FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE, 0, SIZE));
		write_and_read(pair, region, local, SIZE);
	}

	struct census census = census_end();

	check_equal(census.registered_bytes, 4 * SIZE);
	check(census.sent_bytes < 4 * FRAME_BYTES);
	close(file);
}

api_test(rdma, an_access_beyond_the_memlock_share_goes_lease_by_lease)
{
	const size_t size = 5 * MIB;

	only_on_verbs();
	for_each_mode (mode) {
		struct pair pair = open_connected((struct options){.mode = mode});
		struct region *region = region_new(pair.b, size);
		uint8_t *local = buffer_new(size);

		census_begin(pair.a);
		write_and_read(pair, region, local, size);

		struct census census = census_end();

		in_case("mode %d, %zu bytes in frames", mode, census.sent_bytes);
		check(census.sent_bytes < size / 100);
		check_equal(census.breaks, 0);
		fixture_reset();
	}
}

static void write_with_data_and_stop(struct process *parent, long mode)
{
	struct pair pair = {.a = node_open(&(struct options){.mode = mode})};
	uint8_t *out = buffer_patterned(SIZE, 1);
	struct remote remote;

	pair.to_b = process_connect(parent, pair.a);
	process_hear(parent, &remote, sizeof(remote));
	for (int use = 0; use < 2; use++)
		run(READ, pair, buffer_new(SIZE), SIZE, .remote = remote);
	census_begin(pair.a);
	process_meet(parent);
	start(WRITE, pair.a, pair.to_b, out, 8 * KIB + 1, .remote = remote,
	      .flags = FI_REMOTE_CQ_DATA, .data = 7);
	raise(SIGSTOP);
	await(pair.a->send_cq, NULL);
	check(census_end().sent_bytes < FRAME_BYTES);
}

api_test(rdma, cq_data_follows_its_write_without_the_initiators_help)
{
	only_on_verbs();
	for_each_mode (mode) {
		struct process *child = process_start(write_with_data_and_stop, mode);
		struct node *node = node_open(&(struct options){.mode = mode});
		struct region *region = region_new(node, SIZE);

		process_connect(child, node);
		process_tell(child, &region->remote, sizeof(region->remote));
		process_meet(child);
		check_equal(waitpid(child->pid, NULL, WUNTRACED), child->pid);

		struct completion done = await(node->receive_cq, NULL);

		check_equal(done.data, 7);
		check_equal(done.size, 8 * KIB + 1);
		check_pattern(region->memory, 8 * KIB + 1, 1);
		process_resume(child);
		process_join(child);
	}
}

static struct fid_cntr *bind_counter(struct node *node, struct fid *to)
{
	struct fid_cntr *counter;

	check_ok(fi_cntr_open(node->domain, &(struct fi_cntr_attr){0}, &counter, NULL));
	check_ok(to->ops->bind(to, &counter->fid, REMOTE_ACCESS));
	return counter;
}

/* The counter comes after the region's rkey has been given out, in its key or in a grant. */
static void count_large_accesses(enum region_mode mode, bool of_endpoint)
{
	struct pair pair =
		open_connected((struct options){.mode = mode, .extra_caps = FI_RMA_EVENT});
	struct region *region = region_new(pair.b, SIZE);
	uint8_t *local = buffer_new(SIZE);

	in_case("mode %d, a counter of the %s", mode, of_endpoint ? "endpoint" : "region");
	write_and_read(pair, region, local, SIZE);

	struct fid_cntr *counter =
		bind_counter(pair.b, of_endpoint ? &pair.b->ep->fid : &region->mr->fid);

	write_and_read(pair, region, local, SIZE);
	check_equal(fi_cntr_read(counter), 2);
	census_begin(pair.a);
	write_and_read(pair, region, local, SIZE);
	write_and_read(pair, region, local, 8);
	check(census_end().sent_bytes < 4 * FRAME_BYTES);
	check_equal(fi_cntr_read(counter), 6);
	region_close(region);
	check_ok(fi_close(&pair.b->ep->fid));
	pair.b->ep = NULL;
	check_ok(fi_close(&counter->fid));
	fixture_reset();
}

api_test(rdma, remote_counters_count_large_accesses_that_are_not_copied)
{
	only_on_verbs();
	for_each_mode (mode) {
		count_large_accesses(mode, false);
		count_large_accesses(mode, true);
	}
}

enum mishap {
	CLOSE,
	REFRESH,
	REPLACE,
};

/* While both sides write to open regions, one write meets a region that is just changing. */
static void write_around(struct pair pair, enum mishap mishap)
{
	const size_t count = 8, size = 12 * KIB;
	struct pair back = {pair.b, pair.a, pair.to_b, pair.to_a};
	struct pair pairs[] = {pair, back};
	struct region *good[] = {region_new(pair.b, count * size),
				 region_new(pair.a, count * size)};
	struct region *changing = region_new(pair.b, size);
	uint8_t *out = buffer_patterned(count * size, 1);

	for (int use = 0; use < 2; use++)
		for (int side = 0; side < 2; side++)
			run(READ, pairs[side], buffer_new(count * size), count * size,
			    .remote = good[side]->remote);
	memset(changing->memory, 0, size);
	warm_up(pair, changing->remote, 0);
	if (mishap == CLOSE)
		region_close(changing);
	else if (mishap == REFRESH)
		check_ok(
			fi_mr_refresh(changing->mr, &(struct iovec){changing->memory, size}, 1, 0));
	else
		map_anew(changing->memory, size);
	for (size_t i = 0; i < count; i++) {
		if (i == count / 2)
			start(WRITE, pair.a, pair.to_b, out, size, .remote = changing->remote,
			      .context = changing);
		for (int side = 0; side < 2; side++)
			start(WRITE, pairs[side].a, pairs[side].to_b, out + i * size, size,
			      .remote = good[side]->remote, .offset = i * size);
	}
	for (size_t i = 0; i <= count; i++) {
		struct completion done = await_any(pair.a->send_cq);

		check_equal(done.error, done.context && mishap == CLOSE ? FI_ENOKEY : 0);
	}
	await_many(pair.b->send_cq, count);
	for (int side = 0; side < 2; side++) {
		check_pattern(good[side]->memory, count * size, 1);
		region_close(good[side]);
	}
	if (mishap != CLOSE)
		check_pattern(changing->memory, size, 1);
}

api_test(rdma, a_region_that_closes_or_changes_fails_no_write_to_another)
{
	only_on_verbs();
	for_each_mode (mode) {
		struct pair pair = open_connected((struct options){.mode = mode});

		for (enum mishap mishap = CLOSE; mishap <= (mode == BASIC ? REFRESH : REPLACE);
		     mishap++) {
			in_case("mode %d, mishap %d", mode, mishap);
			census_begin(pair.a);
			write_around(pair, mishap);

			size_t breaks = census_end().breaks;

			check(mishap != REPLACE || !breaks);
		}
		fixture_reset();
	}
}

api_test(rdma, the_reads_of_many_rendezvous_are_in_flight_together)
{
	const size_t count = 16, size = RENDEZVOUS_SIZE;

	only_on_verbs();

	struct pair pair = open_connected((struct options){0});
	uint8_t *out = buffer_patterned(size, 1), *in = buffer_new(count * size);

	for (size_t i = 0; i < count; i++)
		start(SEND, pair.a, pair.to_b, out, size);
	pair_settle(&pair);
	census_begin(pair.b);
	start(RECEIVE, pair.b, ANY, in, count * size, .flags = FI_MULTI_RECV);
	await_many(pair.a->send_cq, count);
	check_equal(census_end().first_fetches, count);
	for (size_t i = 0; i < count; i++)
		check_pattern(in + i * size, size, 1);
}
