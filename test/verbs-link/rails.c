/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Two devices in one domain, and adapters that are removed and come back. */
#include <errno.h>
#include <poll.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/memlock.h"
#include "exposed.h"
#include "link/adapter.h"
#include "link/verbs/state.h"

#define SIZE (256 * KIB)

static struct link_device *second;
static uint8_t *source;
static uint8_t *target;

static void set_up(void)
{
	pair_set_up();
	source = mmap(NULL, 2 * SIZE, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	cr_assert_neq(source, MAP_FAILED);
	target = (uint8_t *)memset(source, 1, SIZE) + SIZE;
	/* The link lets a second rail be the same adapter. */
	cr_assert_eq(verbs_device_open(&listening_at, device, &second), 0);
}

static void tear_down(void)
{
	side_close(&dialler);
	side_close(&acceptor);
	verbs_device_close(second);
	pair_tear_down();
}

TestSuite(rails, .init = set_up, .fini = tear_down);

static void move_to_second(void)
{
	struct link_device *first = device;

	side_close(&dialler);
	side_close(&acceptor);
	device = second;
	side_open(&dialler);
	side_open(&acceptor);
	device = first;
}

static void write_through(struct link_mr *mr, unsigned int rail)
{
	memset(target, 0, SIZE);
	dialler.result_count = 0;

	unsigned int pieces = start_transfer((struct transfer){.write = true,
							       .local = source,
							       .length = SIZE,
							       .remote = address_in(mr, target),
							       .rkey = mr->rkeys[rail]});

	await(dialler.result_count == pieces);
	cr_assert(!memcmp(source, target, SIZE));
}

Test(rails, a_further_device_costs_nothing_until_it_is_used_and_has_its_own_beacon)
{
	cr_assert(second->rail == 1 && !device_of(second)->context);

	uint32_t rkey = verbs_rdma.beacon_rkey(second);

	cr_assert(rkey && rkey != verbs_rdma.beacon_rkey(device));
}

Test(rails, a_pin_gains_one_registration_on_each_rail_that_uses_it)
{
	struct link_mr *mr = expose(target, SIZE, false, true);

	connect_sides(&dialler, &acceptor);
	write_through(mr, 0);
	move_to_second();
	connect_sides(&dialler, &acceptor);
	cr_assert_eq(mr->rkeys[1], 0);

	unsigned int before = census.user_mrs;

	for (int i = 0; i < 3; i++) {
		cr_assert(verbs_rdma.extend(mr, second));
		write_through(mr, 1);
	}
	cr_assert_eq(census.user_mrs - before, 2, "one for the target, and one for the source");
	verbs_rdma.withdraw(mr);
}

Test(rails, a_loan_has_a_window_on_each_rail_that_uses_it)
{
	size_t length = SIZE;
	struct link_mr *loan = verbs_rdma.acquire(device, source, &length, false);

	cr_assert(loan && verbs_rdma.extend(loan, second) && verbs_rdma.extend(loan, second));
	move_to_second();
	connect_sides(&dialler, &acceptor);
	start_transfer((struct transfer){.local = target,
					 .length = SIZE,
					 .remote = (uintptr_t)source,
					 .rkey = loan->rkeys[1]});
	await(dialler.result_count == 1);
	cr_assert(!memcmp(source, target, SIZE));
	verbs_rdma.release(loan);
	cr_assert_eq(census.binds, device_of(device)->binds_windows ? 4 : 0);
}

Test(rails, a_withdrawn_pin_gains_no_registration)
{
	size_t length = SIZE;
	struct link_mr *region =
		verbs_rdma.expose(device, source, SIZE, EXPOSE_READ | EXPOSE_FIXED);

	cr_assert_eq(verbs_rdma.acquire(device, source, &length, true), region);
	verbs_rdma.withdraw(region);
	cr_assert(!verbs_rdma.extend(region, second) && !verbs_rdma.extend(region, device));
	cr_assert(!region->rkeys[0] && !region->rkeys[1]);
	verbs_rdma.release(region);
}

Test(rails, each_registration_counts_against_the_memlock_limit)
{
	size_t length = 2 * pin_window();
	void *pages =
		mmap(NULL, length, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

	if (memlock_limit() != 8 * MIB)
		cr_skip_test("it needs a memlock limit of 8 MiB");

	struct link_mr *mr = verbs_rdma.expose(device, pages, length, EXPOSE_READ | EXPOSE_LASTING);

	cr_assert(mr && !verbs_rdma.extend(mr, second));
	verbs_rdma.withdraw(mr);
}

Test(rails, on_an_absent_adapter_links_open_and_dials_fail)
{
	uint8_t words[LINK_CONNREQ_SIZE] = {0};
	struct address absent = {.family = AF_INET, .ip = {192, 0, 2, 254}};

	device_of(second)->address = absent;
	move_to_second();
	cr_assert_eq(verbs_dial(dialler.connection, &absent, &listening_at, words), -ENODEV);
	cr_assert(!verbs_poll(dialler.link) && verbs_arm(dialler.link));
	cr_assert_eq(verbs_rdma.beacon_rkey(second), 0);
	cr_assert_null(verbs_rdma.expose(second, source, SIZE, EXPOSE_READ));
}

static bool has_succeeded(pid_t child)
{
	int status;

	cr_assert_null(verbs_listener_next(listener));
	if (!waitpid(child, &status, WNOHANG))
		return false;
	cr_assert_eq(status, 0);
	return true;
}

static void run_command(const char *command)
{
	pid_t child = start_command(command);

	await(has_succeeded(child));
}

/* The command ends only when this process has closed all that it had on the adapter. */
static void remove_adapter(void)
{
	run_command("rdma link delete rxe0");
}

/* After its next attempt, it has the name. */
static void check_listens(struct link_listener *waiting, const struct address *name)
{
	char adapter[ADAPTER_NAME_MAX];
	struct link_listener *rival;

	await(adapter_find(name, adapter) && verbs_rdma.beacon_rkey(device));
	for (int i = 0; i < 2; i++)
		if (poll(&(struct pollfd){waiting->descriptor, POLLIN, 0}, 1, 250))
			cr_assert_null(verbs_listener_next(waiting));
	cr_assert_eq(verbs_listener_open(name, &rival), -EADDRINUSE);
}

static void restore_adapter(void)
{
	run_command("rdma link add rxe0 type rxe netdev $WEFT_RIG_INTERFACE");
	check_listens(listener, &listening_at);
}

static void set_up_removal(void)
{
	set_up();
	if (geteuid() || !getenv("WEFT_TEST_ALONE") || !getenv("WEFT_RIG_INTERFACE") ||
	    access("/sys/class/infiniband/rxe1", F_OK))
		cr_skip_test("it needs the rig to itself, as root, with two devices");
}

TestSuite(removal, .init = set_up_removal, .fini = tear_down);

Test(removal, a_listener_that_opens_while_its_address_is_away_waits_for_it)
{
	struct address away = {.family = AF_INET, .ip = {192, 0, 2, 254}, .port = 20000};
	struct link_listener *waiting;

	cr_assert_eq(verbs_listener_open(&away, &waiting), 0);
	run_command("ip address add 192.0.2.254/24 dev $WEFT_RIG_INTERFACE");
	check_listens(waiting, &away);
	verbs_listener_close(waiting);
	run_command("ip address delete 192.0.2.254/24 dev $WEFT_RIG_INTERFACE");
}

static void outlast_removals(void)
{
	uint8_t words[LINK_CONNREQ_SIZE] = {0};
	struct link_mr *mr = expose(target, SIZE, false, true);

	connect_sides(&dialler, &acceptor);
	for (int round = 0; round < 2; round++) {
		write_through(mr, 0);
		acceptor.deaf = true;
		for (int i = 0; i < 5; i++)
			await(side_send(&dialler, 4096, false, NULL));
		await(verbs_drained(dialler.connection));
		remove_adapter();
		cr_assert(!mr->rkeys[0] && !verbs_rdma.extend(mr, device));
		acceptor.deaf = false;

		int errors[] = {side_await_break(&dialler), side_await_break(&acceptor)};

		/* One may hear first that the other has ended. */
		cr_assert(errors[0] == -ENODEV || errors[1] == -ENODEV);
		cr_assert_eq(acceptor.received, dialler.sent);
		settle_sides();
		cr_assert_eq(verbs_dial(dialler.connection, &listening_at, &listening_at, words),
			     -ENODEV);
		side_renew(&dialler);
		restore_adapter();
		cr_assert(verbs_rdma.extend(mr, device));
		connect_sides(&dialler, &acceptor);
	}
	write_through(mr, 0);
	for (int i = 0; i < 100; i++)
		await(side_send(&dialler, 4096, false, NULL));
	await(acceptor.received == dialler.sent);
	verbs_rdma.withdraw(mr);
}

Test(removal, frames_that_had_arrived_outlast_it_and_the_same_links_serve_again)
{
	outlast_removals();
}

Test(removal, the_same_on_an_adapter_without_shared_receive_queues)
{
	verbs_device_close(second);
	pair_reopen((struct traits){.no_srq = true});
	cr_assert_eq(verbs_device_open(&listening_at, device, &second), 0);
	outlast_removals();
}

Test(removal, it_ends_a_dial_and_frees_a_device_that_is_only_pinned_on)
{
	uint8_t words[LINK_CONNREQ_SIZE] = {0};
	size_t length = SIZE;
	struct link_mr *mr = verbs_rdma.expose(second, target, SIZE, EXPOSE_WRITE);
	struct link_mr *loan = verbs_rdma.acquire(second, source, &length, false);

	cr_assert(mr && mr->rkeys[1] && loan && loan->rkeys[1]);
	cr_assert_eq(verbs_dial(dialler.connection, &listening_at, &listening_at, words), 0);

	struct link_connreq *connreq = await_connreq();
	pid_t child = start_command("rdma link delete rxe0");
	struct link_event event = side_await_event(&dialler);

	cr_assert(event.type == LINK_FAILED && event.error == -ENODEV);
	cr_assert_lt(verbs_accept(acceptor.connection, connreq, (char[LINK_ANSWER_SIZE]){0}), 0);
	await(has_succeeded(child));
	cr_assert(!mr->rkeys[1] && !loan->rkeys[1]);
	restore_adapter();
	await(verbs_rdma.extend(loan, second));
	verbs_rdma.release(loan);
	verbs_rdma.withdraw(mr);
}
