/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Reads, writes and the memory that they use. */
#include <sys/mman.h>
#include <unistd.h>

#include "exposed.h"

#define SIZE (256 * KIB)

TestSuite(transfers, .init = pair_set_up, .fini = pair_tear_down);

static uint8_t *map_filled(void *address, int flags, int value)
{
	uint8_t *pages = mmap(address, SIZE, PROT_READ | PROT_WRITE, flags | MAP_ANONYMOUS, -1, 0);

	cr_assert_neq(pages, MAP_FAILED);
	return memset(pages, value, SIZE);
}

static void run_transfer(struct transfer transfer)
{
	unsigned int pieces = start_transfer(transfer);

	await(dialler.result_count == pieces);
	while (dialler.result_count)
		cr_assert_eq(dialler.results[--dialler.result_count].status, TRANSFER_DONE);
}

Test(transfers, every_size_goes_there_and_back_between_frames)
{
	static const size_t lengths[] = {1, 220, 221, 8 * KIB, 8 * KIB + 1, SIZE};
	uint8_t *source = map_filled(NULL, MAP_PRIVATE, 0);
	uint8_t *target = map_filled(NULL, MAP_PRIVATE, 0);
	uint8_t *copy = map_filled(NULL, MAP_PRIVATE, 0);
	struct link_mr *pin = pin_expose(device, target, SIZE, EXPOSE_READ | EXPOSE_WRITE);

	cr_assert_not_null(pin);
	connect_sides(&dialler, &acceptor);
	for (size_t i = 0; i < ARRAY_SIZE(lengths); i++) {
		struct transfer transfer = {.write = true,
					    .local = memset(source, (int)i + 1, lengths[i]),
					    .length = lengths[i],
					    .remote = address_in(pin, target),
					    .rkey = pin->rkeys[0]};

		run_transfer(transfer);
		await(side_send(&dialler, 8, true, NULL));
		transfer.write = false;
		transfer.local = copy;
		run_transfer(transfer);
		cr_assert(!memcmp(copy, source, SIZE), "%zu bytes", lengths[i]);
	}
	await(acceptor.received == ARRAY_SIZE(lengths));
	pin_withdraw(pin);
}

/* With no send among them, Soft-RoCE can be treated as any other adapter. */
Test(transfers, more_reads_can_wait_than_the_adapter_and_the_send_queue_take)
{
	const size_t length = SIZE / RESULTS_MAX;
	uint8_t *source = map_filled(NULL, MAP_PRIVATE, 0);
	uint8_t *copy = map_filled(NULL, MAP_PRIVATE, 0);
	struct link_mr *pin = pin_expose(device, source, SIZE, EXPOSE_READ);

	cr_assert_not_null(pin);
	device_of(device)->soft_roce = false;
	connect_sides(&dialler, &acceptor);
	for (size_t i = 0; i < RESULTS_MAX; i++)
		start_transfer((struct transfer){
			.local = copy + i * length,
			.length = length,
			.remote = address_in(pin, memset(source + i * length, (int)i + 1, length)),
			.rkey = pin->rkeys[0],
			.token = copy + i});
	await(dialler.result_count == RESULTS_MAX);
	for (size_t i = 0; i < RESULTS_MAX; i++)
		cr_assert(dialler.results[i].status == TRANSFER_DONE &&
			  dialler.results[i].token == copy + i);
	cr_assert_arr_eq(copy, source, SIZE);
	pin_withdraw(pin);
}

Test(transfers, a_refusal_spares_what_came_before_and_runs_nothing_behind_it)
{
	uint8_t *target = map_filled(NULL, MAP_PRIVATE, 0);
	struct link_mr *pin = pin_expose(device, target, 2, EXPOSE_WRITE);
	struct transfer transfer = {
		.write = true, .local = "x", .length = 1, .rkey = pin->rkeys[0]};
	static const size_t offsets[] = {0, 2, 1};

	connect_sides(&dialler, &acceptor);
	for (size_t i = 0; i < ARRAY_SIZE(offsets); i++) {
		transfer.remote = address_in(pin, target + offsets[i]);
		cr_assert_eq(verbs_transfer(dialler.connection, &transfer), 1);
	}
	cr_assert(side_send(&dialler, 8, false, NULL));
	await_break_and_connect();
	cr_assert_eq(dialler.result_count, 3);
	cr_assert_eq(dialler.results[0].status, TRANSFER_DONE);
	cr_assert_eq(dialler.results[1].status, TRANSFER_REFUSED);
	cr_assert_eq(dialler.results[2].status, TRANSFER_NOT_RUN);
	cr_assert_arr_eq(target, "x\0", 3);
	cr_assert_eq(acceptor.received, 0);
	pin_withdraw(pin);
}

static int (*post_send)(struct ibv_qp *, struct ibv_send_wr *, struct ibv_send_wr **);
static char posted[8];

/* Notes r for a read, w for a write and F for a fenced one. A fence can hang Soft-RoCE. */
static int note_request(struct ibv_qp *pair, struct ibv_send_wr *request,
			struct ibv_send_wr **refused)
{
	char *next = posted + strlen(posted);

	if (request->opcode == IBV_WR_RDMA_READ)
		*next = 'r';
	else if (request->opcode == IBV_WR_RDMA_WRITE && request->num_sge)
		*next = request->send_flags & IBV_SEND_FENCE ? 'F' : 'w';
	request->send_flags &= ~IBV_SEND_FENCE;
	return post_send(pair, request, refused);
}

Test(transfers, on_an_adapter_a_write_waits_for_a_read_that_may_be_refused)
{
	uint8_t *target = map_filled(NULL, MAP_PRIVATE, 0);
	struct link_mr *pin = pin_expose(device, target, 1, EXPOSE_READ | EXPOSE_WRITE);
	struct transfer transfer = {.local = target + 1,
				    .length = 1,
				    .remote = address_in(pin, target),
				    .rkey = pin->rkeys[0]};

	connect_sides(&dialler, &acceptor);
	device_of(device)->soft_roce = false;
	post_send = device_of(device)->context->ops.post_send;
	device_of(device)->context->ops.post_send = note_request;
	for (const char *step = "wrwwfw"; *step; step++) {
		transfer.write = *step == 'w';
		transfer.flush = *step == 'f';
		run_transfer(transfer);
	}
	device_of(device)->context->ops.post_send = post_send;
	cr_assert_str_eq(posted, "wrFwrw");
	pin_withdraw(pin);
}

/* Reads a local buffer as a peer would. Returns how many registrations that took. */
static unsigned int check_through_cache(const uint8_t *buffer, int value)
{
	unsigned int before = census.user_mrs;
	size_t length = SIZE;
	struct link_mr *pin = pin_acquire(device, buffer, &length, true);
	uint8_t byte = 0;

	cr_assert(pin && length == SIZE);

	uint32_t key = pin->rkeys[0];

	run_transfer((struct transfer){
		.local = &byte, .length = 1, .remote = (uintptr_t)buffer + SIZE - 1, .rkey = key});
	cr_assert_eq(byte, value);
	pin_release(pin);
	return census.user_mrs - before;
}

Test(transfers, the_cache_keeps_a_registration_only_while_its_pages_stay)
{
	uint8_t *buffer = map_filled(NULL, MAP_PRIVATE, 1);

	connect_sides(&dialler, &acceptor);

	cr_assert_eq(check_through_cache(buffer, 1), 1);
	cr_assert_eq(check_through_cache(buffer, 1), 0);
	check_through_cache(map_filled(buffer, MAP_PRIVATE | MAP_FIXED, 2), 2);
	madvise(buffer + SIZE - getpagesize(), getpagesize(), MADV_DONTNEED);
	check_through_cache(memset(buffer, 3, SIZE), 3);

	/* Shared pages can be replaced through another mapping. */
	map_filled(buffer, MAP_SHARED | MAP_FIXED, 4);
	check_through_cache(buffer, 4);
	madvise(mremap(buffer, 0, SIZE, MREMAP_MAYMOVE), SIZE, MADV_REMOVE);
	check_through_cache(memset(buffer, 5, SIZE), 5);

	map_filled(buffer, MAP_PRIVATE | MAP_FIXED, 6);
	mprotect(buffer, SIZE, PROT_READ);
	check_through_cache(buffer, 6);
}

Test(transfers, idle_registrations_make_way_for_new_ones_and_for_links)
{
	struct side sides[20];

	for (int i = 0; i < 40; i++) {
		size_t length = SIZE;
		struct link_mr *pin =
			pin_acquire(device, map_filled(NULL, MAP_PRIVATE, 0), &length, true);

		cr_assert_not_null(pin);
		pin_release(pin);
	}
	for (size_t i = 0; i < ARRAY_SIZE(sides); i++)
		side_open(&sides[i]);
	for (size_t i = 0; i < ARRAY_SIZE(sides); i++)
		side_close(&sides[i]);
}

/* Returns the rkey that a range of the buffer gets. */
static uint32_t rkey_for(const uint8_t *buffer, size_t start, size_t end)
{
	size_t length = end - start;
	struct link_mr *pin = pin_acquire(device, buffer + start, &length, true);

	cr_assert(pin && length == end - start);

	uint32_t rkey = pin->rkeys[0];

	pin_release(pin);
	return rkey;
}

Test(transfers, the_cache_merges_ranges_that_overlap)
{
	uint8_t *buffer = map_filled(NULL, MAP_PRIVATE, 0);

	cr_assert_neq(rkey_for(buffer, 0, SIZE / 2), rkey_for(buffer, SIZE / 2, SIZE));

	uint32_t merged = rkey_for(buffer, SIZE / 4, SIZE / 4 * 3);

	for (size_t start = 0; start < SIZE / 2; start += 10000)
		cr_assert_eq(rkey_for(buffer, start, start + SIZE / 2), merged);
}

Test(transfers, a_region_that_is_not_pinned_for_sends_still_vouches_for_its_pages)
{
	uint8_t *buffer = map_filled(NULL, MAP_SHARED, 0);
	struct link_mr *region = pin_expose(device, buffer, SIZE, EXPOSE_WRITE | EXPOSE_FIXED);
	uint32_t rkey = rkey_for(buffer, 0, SIZE - 1);

	cr_assert_neq(rkey, region->rkeys[0]);
	cr_assert_eq(rkey_for(buffer, 1, SIZE - 1), rkey);
	pin_withdraw(region);
	cr_assert_null(device_of(device)->registrations->cached.root);
}

/* The new registration has the rkey that a peer still holds of the old one. */
Test(transfers, an_rkey_that_is_used_again_as_on_mlx5_does_not_serve_its_old_holders)
{
	pair_reopen((struct traits){.reuses_keys = true});

	uint8_t *target = map_filled(NULL, MAP_PRIVATE, 0);
	struct link_mr *old = pin_expose(device, target, SIZE, EXPOSE_WRITE);
	struct transfer write = {.write = true,
				 .local = "x",
				 .length = 1,
				 .remote = address_in(old, target),
				 .rkey = old->rkeys[0]};

	pin_withdraw(old);

	struct link_mr *new = pin_expose(device, target, SIZE, EXPOSE_WRITE);

	cr_assert(new &&new->rkeys[0] == write.rkey);
	connect_sides(&dialler, &acceptor);
	start_transfer(write);
	await_break_and_connect();
	await(dialler.result_count == 1);
	cr_assert_eq(dialler.results[--dialler.result_count].status, TRANSFER_REFUSED);
	cr_assert_eq(*target, 0);
	write.remote = address_in(new, target);
	run_transfer(write);
	cr_assert_eq(*target, 'x');
	pin_withdraw(new);
}
