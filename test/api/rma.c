/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Every spelling of read and write, and what makes them one-sided on verbs. */
#include "transfer.h"

#define DATA 0x8877665544332211ULL
#define OFFSET 13

api_test(rma, every_size_is_written_and_read_in_place)
{
	for_each_mode (mode) {
		struct pair pair = pair_open(&(struct options){.mode = mode});
		struct region *region = region_new(pair.b, OFFSET + LARGEST_SIZE + 64);
		uint64_t address = region->remote.address + OFFSET, key = region->remote.key;
		char *out = buffer_new(LARGEST_SIZE), *in = buffer_new(LARGEST_SIZE + 64);

		for_all_sizes (size) {
			in_case("mode %d, %zu bytes", mode, size);
			pattern_fill(out, size, size);
			check_ok(fi_write(pair.a->ep, out, size, NULL, pair.to_b, address, key,
					  out));
			check_equal(await(pair.a->send_cq, out).flags, FI_RMA | FI_WRITE);
			check_filled(region->memory, OFFSET, 0);
			check_pattern(region->memory + OFFSET, size, size);
			check_filled(region->memory + OFFSET + size, 64, 0);
			check_ok(fi_read(pair.a->ep, in, size, NULL, pair.to_b, address, key, in));
			check_equal(await(pair.a->send_cq, in).flags, FI_RMA | FI_READ);
			check_pattern(in, size, size);
			check_filled(in + size, 64, 0);
		}
		check_quiet(pair.b->receive_cq);
		fixture_reset();
	}
}

/* Each remote piece lies in a region of its own. */
static void scatter_and_gather(struct pair pair, size_t size, size_t locals, size_t remotes)
{
	struct iovec local[4], target[4];
	struct fi_rma_iov remote[4];
	struct fi_msg_rma message = {local, NULL, locals, pair.to_b, remote, remotes, local, 0};
	struct region *regions[4];

	in_case("%zu bytes, %zu local pieces, %zu remote", size, locals, remotes);
	vector_scatter(local, locals, buffer_new(size), size);
	vector_scatter(target, remotes, buffer_new(size), size);
	for (size_t i = 0; i < remotes; i++) {
		regions[i] =
			region_open(pair.b, target[i].iov_base, target[i].iov_len, REMOTE_ACCESS);
		remote[i] = (struct fi_rma_iov){regions[i]->remote.address, target[i].iov_len,
						regions[i]->remote.key};
	}
	vector_fill(local, locals, 1);
	check_ok(remotes > 1 ? fi_writemsg(pair.a->ep, &message, 0)
			     : fi_writev(pair.a->ep, local, NULL, locals, pair.to_b, remote->addr,
					 remote->key, local));
	await(pair.a->send_cq, local);
	check_vector(target, remotes, size, 1);
	vector_fill(target, remotes, 2);
	check_ok(remotes > 1 ? fi_readmsg(pair.a->ep, &message, 0)
			     : fi_readv(pair.a->ep, local, NULL, locals, pair.to_b, remote->addr,
					remote->key, local));
	await(pair.a->send_cq, local);
	check_vector(local, locals, size, 2);
	for (size_t i = 0; i < remotes; i++)
		region_close(regions[i]);
}

api_test(rma, vectors_scatter_and_gather_on_both_sides)
{
	static const size_t sizes[] = {12, 3000, 150000};

	for_each_mode (mode) {
		struct pair pair = pair_open(&(struct options){.mode = mode});

		for (size_t i = 0; i < COUNT_OF(sizes); i++) {
			scatter_and_gather(pair, sizes[i], 4, 1);
			scatter_and_gather(pair, sizes[i], 1, 4);
			scatter_and_gather(pair, sizes[i], 3, 2);
		}
	}
}

static void await_data(struct node *target, uint64_t data)
{
	struct completion done = await(target->receive_cq, NULL);

	check_equal(done.flags, FI_RMA | FI_REMOTE_WRITE | FI_REMOTE_CQ_DATA);
	check_equal(done.data, data);
}

api_test(rma, cq_data_comes_after_its_bytes_and_takes_no_receive)
{
	for_each_mode (mode) {
		struct pair pair = pair_open(&(struct options){.mode = mode});
		struct region *region = region_new(pair.b, LARGEST_SIZE);
		char *out = buffer_new(LARGEST_SIZE);

		start(RECEIVE, pair.b, ANY, NULL, 0, .context = out);
		for_few_sizes (size) {
			pattern_fill(out, size, size);
			check_ok(fi_writedata(pair.a->ep, out, size, NULL, DATA + size, pair.to_b,
					      region->remote.address, region->remote.key, out));
			await_data(pair.b, DATA + size);
			check_pattern(region->memory, size, size);
			await(pair.a->send_cq, out);
		}
		run(WRITE, pair, NULL, 0, .remote = region->remote, .flags = FI_REMOTE_CQ_DATA,
		    .data = DATA);
		await_data(pair.b, DATA);
		run_failing(OUT_OF_RANGE, WRITE, pair, out, 8, .remote = region->remote,
			    .offset = LARGEST_SIZE, .flags = FI_REMOTE_CQ_DATA);
		check_quiet(pair.b->receive_cq);
	}
}

api_test(rma, an_injected_write_is_copied_at_once_and_counts_when_visible)
{
	static const size_t sizes[] = {1, 48, 200, 4096};

	for_each_mode (mode) {
		struct pair pair = pair_open(&(struct options){.mode = mode, .counters = true});
		struct region *region = region_new(pair.b, 4096);
		uint64_t address = region->remote.address, key = region->remote.key;
		char out[4096];

		pair.b->options.unpolled = true;
		for (size_t i = 0; i < 3 * COUNT_OF(sizes); i++) {
			size_t size = sizes[i / 3];

			pattern_fill(out, size, i);
			if (i % 3 == 0)
				check_ok(fi_inject_write(pair.a->ep, out, size, pair.to_b, address,
							 key));
			else if (i % 3 == 1)
				check_ok(fi_inject_writedata(pair.a->ep, out, size, i, pair.to_b,
							     address, key));
			else
				start(WRITE, pair.a, pair.to_b, out, size, .remote = region->remote,
				      .flags = FI_INJECT, .context = out);
			memset(out, 0, size);
			await_count(pair.a->counters[WRITES], i + 1);
			check_pattern(region->memory, size, i);
			if (i % 3 == 1)
				await_data(pair.b, i);
			if (i % 3 == 2)
				await(pair.a->send_cq, out);
		}
		check_quiet(pair.a->send_cq);
	}
}

api_test(rma, an_endpoint_reaches_its_own_regions)
{
	for_each_mode (mode) {
		struct node *node = node_open(&(struct options){.mode = mode});
		struct pair pair = {node, node, 0, node_insert(node, &node->name)};
		struct region *region = region_new(node, LARGEST_SIZE);
		uint64_t one = 1, old = 0;

		run(ADD, pair, &one, 8, .remote = region->remote);
		run(FETCH_ADD, pair, &one, 8, .remote = region->remote, .result = &old);
		check_equal(old, 1);
		for_few_sizes (size) {
			char *in = buffer_new(size);

			run(WRITE, pair, buffer_patterned(size, size), size,
			    .remote = region->remote);
			run(READ, pair, in, size, .remote = region->remote);
			check_pattern(in, size, size);
		}
	}
}

#define EXPOSED (256 * KIB)

static void expose_in_both_modes(struct process *parent, long unused)
{
	for_each_mode (mode) {
		struct node *node = node_open(&(struct options){.mode = mode});
		struct region *region = region_new(node, EXPOSED);

		process_connect(parent, node);
		process_tell(parent, &region->remote, sizeof(region->remote));
		process_meet(parent);
		check_pattern(region->memory, EXPOSED, EXPOSED);
	}
}

/* The least of several tries, since a retransmission or a late credit can add to any one. */
static uint64_t packets_of_a_small_write(struct pair pair, struct remote remote, uint64_t due)
{
	uint64_t least = UINT64_MAX, word = 0;

	for (int i = 0; i < 20 && least != due; i++) {
		uint64_t packets = sent_packets();

		run(WRITE, pair, &word, sizeof(word), .remote = remote,
		    .flags = FI_TRANSMIT_COMPLETE);
		packets = sent_packets() - packets;
		if (packets >= due && packets < least)
			least = packets;
	}
	return least;
}

api_test(rma, on_verbs_the_target_process_takes_no_part)
{
	static const size_t sizes[] = {8, 3000, 70000, EXPOSED};
	struct process *child;

	if (!on_verbs())
		cr_skip_test("on the shm link, only the owner's CPU touches a region");
	child = process_start(expose_in_both_modes, 0);
	for_each_mode (mode) {
		struct pair pair = {.a = node_open(&(struct options){.mode = mode})};
		char *in = buffer_new(EXPOSED);
		struct remote remote;
		uint64_t packets;

		pair.to_b = process_connect(child, pair.a);
		process_hear(child, &remote, sizeof(remote));
		for (int use = 0; use < 2; use++)
			run(READ, pair, in, EXPOSED, .remote = remote);
		process_stop(child);
		/* A scalable region's beacon is read behind the write. */
		packets = mode == BASIC ? 2 : 4;
		check_equal(packets_of_a_small_write(pair, remote, packets), packets);
		for (size_t i = 0; i < COUNT_OF(sizes); i++) {
			in_case("mode %d, %zu bytes", mode, sizes[i]);
			run(WRITE, pair, buffer_patterned(sizes[i], sizes[i]), sizes[i],
			    .remote = remote);
			run(READ, pair, in, sizes[i], .remote = remote);
			check_pattern(in, sizes[i], sizes[i]);
		}
		process_resume(child);
		process_meet(child);
	}
	process_join(child);
}

static void use_then_wait(struct process *parent, long unused)
{
	struct pair pair = {.a = node_open(&(struct options){.mode = SCALABLE})};
	uint64_t word = 1;

	pair.to_b = process_connect(parent, pair.a);
	for (int use = 0; use < 8; use++)
		run(WRITE, pair, &word, sizeof(word), .remote = {0, 42});
	process_meet(parent);
	process_meet(parent);
	word = 2;
	run(WRITE, pair, &word, sizeof(word), .remote = {0, 42});
}

api_test(rma, closing_a_region_does_not_wait_for_a_stopped_peer)
{
	struct process *child = process_start(use_then_wait, 0);
	struct node *node = node_open(&(struct options){.mode = SCALABLE});
	uint64_t *words = buffer_new(2 * sizeof(*words));
	struct region *region = region_open_keyed(node, &words[0], 8, REMOTE_ACCESS, 42);

	process_connect(child, node);
	process_meet(child);
	process_stop(child);
	region_close(region);
	region = region_open_keyed(node, &words[1], 8, REMOTE_ACCESS, 42);
	process_resume(child);
	process_meet(child);
	process_join(child);
	region_close(region);
	check_equal(words[0], 1);
	check_equal(words[1], 2);
}
