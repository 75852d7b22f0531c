/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* A peer's access to a cached send buffer, which ends with the transfer. */
#include <sys/mman.h>

#include "pair.h"

#define SIZE (256 * KIB)

static uint8_t *buffer;

static void set_up(void)
{
	pair_set_up();
	if (!device_of(device)->binds_windows)
		cr_skip_test("this adapter has no memory windows");
	buffer = mmap(NULL, 2 * SIZE, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	cr_assert_neq(buffer, MAP_FAILED);
	memset(buffer, 7, 2 * SIZE);
	connect_sides(&dialler, &acceptor);
}

TestSuite(loans, .init = set_up, .fini = pair_tear_down);

static struct link_mr *lend(size_t length)
{
	size_t got = length;
	struct link_mr *loan = verbs_rdma.acquire(device, buffer, &got, false);

	cr_assert(loan && got == length);
	return loan;
}

static bool can_read(uint32_t rkey, size_t offset)
{
	uint8_t byte = 0;

	dialler.result_count = 0;
	start_transfer((struct transfer){
		.local = &byte, .length = 1, .remote = (uintptr_t)buffer + offset, .rkey = rkey});
	await(dialler.result_count);
	if (dialler.results[0].status == TRANSFER_DONE)
		return byte == 7;
	cr_assert(dialler.results[0].status == TRANSFER_REFUSED && !byte);
	await_break_and_connect();
	return false;
}

Test(loans, the_rkey_is_refused_after_the_release_though_the_buffer_stays_registered)
{
	struct link_mr *loan = lend(SIZE);
	uint32_t rkey = loan->rkeys[0];
	unsigned int registrations = census.user_mrs;

	cr_assert(can_read(rkey, SIZE - 1));
	verbs_rdma.release(loan);
	cr_assert(!can_read(rkey, 0));
	loan = lend(SIZE);
	cr_assert(!can_read(rkey, 0), "the window is in use again");
	cr_assert(can_read(loan->rkeys[0], 0), "it has not outlasted the break");
	verbs_rdma.release(loan);
	cr_assert_eq(census.user_mrs, registrations);
	cr_assert_eq(census.binds, 4);
}

/* Soft-RoCE checks only the registration's range, so a read past the window would prove nothing. */
Test(loans, each_message_in_a_buffer_has_a_window_of_its_own_length)
{
	struct link_mr *whole = lend(2 * SIZE);
	struct link_mr *half = lend(SIZE);

	cr_assert_eq(census.last_bind_length, SIZE);
	verbs_rdma.release(half);
	cr_assert(can_read(whole->rkeys[0], SIZE));
	verbs_rdma.release(whole);
}

Test(loans, a_message_longer_than_any_window_is_lent_in_parts)
{
	size_t length = 2 * SIZE;

	device_of(device)->loan_max = SIZE;

	struct link_mr *loan = verbs_rdma.acquire(device, buffer, &length, false);

	cr_assert(length == SIZE && census.last_bind_length == SIZE);
	cr_assert(can_read(loan->rkeys[0], SIZE - 1));
	verbs_rdma.release(loan);
}

Test(loans, windows_serve_any_number_of_messages_and_send_nothing)
{
	unsigned int doorbells = census.doorbells;

	for (int i = 0; i < 300; i++)
		verbs_rdma.release(lend(SIZE));
	verbs_rdma.release(lend(SIZE - 1));
	cr_assert(census.binds == 600 && census.doorbells == doorbells);

	struct link_mr *loan = lend(SIZE);

	cr_assert(can_read(loan->rkeys[0], 0));
	verbs_rdma.release(loan);
}

Test(loans, messages_still_go_if_the_adapter_refuses_to_bind)
{
	traits.refuses_binds = true;
	for (int i = 0; i < 2; i++) {
		struct link_mr *loan = lend(SIZE);

		cr_assert(can_read(loan->rkeys[0], 0));
		verbs_rdma.release(loan);
	}
	cr_assert_eq(census.binds, 1);
}
