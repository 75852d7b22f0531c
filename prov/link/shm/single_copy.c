/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * Copies between two processes' own memory. A process number may pass to another process, and a
 * closed endpoint's buffers to other uses, so each copy also checks the peer's cookie.
 *
 * A process can be stopped for any time after that check, but not within its system call, which
 * goes through its vector in order and ends at the first fault. So a copy can be made to begin at a
 * gate: a page that the memory's owner takes away when it wants the memory back.
 */
#include <errno.h>
#include <poll.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/uio.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/log.h"
#include "link/shm/pulse.h"

/* For a copy that has passed the gate. One that has since met a fault may never say so. */
#define EXIT_WAIT (5 * SECOND)
#define GATES (GATE_REGIONS + 1)

/* The start of a gate's page. */
struct gate {
	uint64_t address; /* its own */
	uint64_t zero;
	uint64_t scratch; /* for writes, whose value means nothing */
};

static int give_up(struct shm_connection *connection, int error)
{
	if (error != ESRCH)
		log_info("cannot copy straight to or from process %d (%s): copying through shared "
			 "memory instead",
			 connection->peer_process, strerror(error));
	connection->base.reach = REACH_NONE;
	return -error;
}

/* The cookie comes last, so it vouches for the bytes before it. */
static int read_with_cookie(struct shm_connection *connection, void *local, uint64_t remote,
			    size_t length)
{
	uint64_t cookie = 0;
	struct iovec to[] = {{local, length}, {&cookie, sizeof(cookie)}};
	struct iovec from[] = {
		{(void *)(uintptr_t)remote, length},
		{(void *)(uintptr_t)connection->peer_cookie_address, sizeof(cookie)}};

	if (process_vm_readv(connection->peer_process, to, 2, from, 2, 0) < 0 && errno != EFAULT)
		return give_up(connection, errno);
	return cookie && cookie == connection->peer_cookie ? 0 : -EFAULT;
}

static int check_cookie(struct shm_connection *connection)
{
	int error = read_with_cookie(connection, NULL, 0, 0);

	return error == -EFAULT ? give_up(connection, ESRCH) : error;
}

/* Tells a bad buffer from a peer that has gone. */
static int explain_fault(struct shm_connection *connection)
{
	int error = check_cookie(connection);

	return error ? error : -EFAULT;
}

static int read_remote(struct connection *base, void *local, uint64_t remote, size_t length)
{
	struct shm_connection *connection = shm_of(base);

	pulse_excuse(&connection->link->base, true);

	int error = read_with_cookie(connection, local, remote, length);

	pulse_excuse(&connection->link->base, false);
	return error == -EFAULT ? explain_fault(connection) : error;
}

static struct iovec word_at(uint64_t address)
{
	return (struct iovec){(void *)(uintptr_t)address, sizeof(uint64_t)};
}

/*
 * In both directions the call itself sets "passed", touches the gate once more, copies, and clears
 * "passed". So either the owner sees that word after it has shut the gate, or the copy faults.
 */
static ssize_t write_through(struct shm_connection *connection, uint64_t gate, struct iovec local,
			     struct iovec remote)
{
	uint64_t zero = 0;
	struct iovec mark = {&gate, sizeof(gate)};
	struct iovec scratch = word_at(gate + offsetof(struct gate, scratch));
	struct iovec passed = word_at(load_relaxed(&connection->out.control->passed_address));
	struct iovec from[] = {mark, mark, mark, local, {&zero, sizeof(zero)}};
	struct iovec to[] = {scratch, passed, scratch, remote, passed};

	return process_vm_writev(connection->peer_process, from, ARRAY_SIZE(from), to,
				 ARRAY_SIZE(to), 0);
}

static ssize_t read_through(struct shm_connection *connection, uint64_t gate, struct iovec local,
			    struct iovec remote)
{
	uint64_t cookie = 0;
	struct iovec spare = {&cookie, sizeof(cookie)};
	struct iovec passed = {(void *)&connection->out.control->passed, sizeof(uint64_t)};
	struct iovec zero = word_at(gate + offsetof(struct gate, zero));
	struct iovec from[] = {word_at(gate + offsetof(struct gate, address)), zero, remote, zero,
			       word_at(connection->peer_cookie_address)};
	struct iovec to[] = {passed, spare, local, passed, spare};
	ssize_t copied = process_vm_readv(connection->peer_process, to, ARRAY_SIZE(to), from,
					  ARRAY_SIZE(from), 0);

	return copied < 0 || cookie == connection->peer_cookie ? copied : 0;
}

static int pass(struct connection *base, enum link_gate gate, bool write, void *local,
		uint64_t remote, size_t length)
{
	struct shm_connection *connection = shm_of(base);
	struct ring_control *control = connection->out.control;
	uint64_t address = load_relaxed(&control->gates) + gate * (uint64_t)getpagesize();
	int error = write ? check_cookie(connection) : 0;

	if (!error) {
		pulse_excuse(&connection->link->base, true);

		ssize_t copied = (write ? write_through : read_through)(
			connection, address, (struct iovec){local, length},
			(struct iovec){(void *)(uintptr_t)remote, length});

		pulse_excuse(&connection->link->base, false);
		if (copied < 0 && errno != EFAULT)
			error = give_up(connection, errno);
		else if ((size_t)copied != length + 4 * sizeof(uint64_t))
			error = explain_fault(connection);
	}
	/* These pair with the acquires in shut() and shm_close_gates(). */
	store_release(&control->passed, 0);
	store_release(&control->copies, connection->copies_claimed);
	return error;
}

static int write_remote(struct connection *base, void *local, uint64_t remote, size_t length)
{
	return pass(base, GATE_BUFFERS, true, local, remote, length);
}

static struct gate *gate_of(const struct shm_connection *connection, enum link_gate gate)
{
	return (void *)(connection->gates + gate * (size_t)getpagesize());
}

static bool open_gates(struct shm_connection *connection)
{
	struct ring_control *control = connection->in.control;

	if (connection->gates)
		return true;

	uint8_t *pages = mmap(NULL, GATES * (size_t)getpagesize(), PROT_READ | PROT_WRITE,
			      MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

	if (pages == MAP_FAILED)
		return false;
	connection->gates = pages;
	for (enum link_gate gate = 0; gate < GATES; gate++)
		gate_of(connection, gate)->address = (uintptr_t)gate_of(connection, gate);
	/* The frame that invites a copy releases these. */
	store_relaxed(&control->gates, (uintptr_t)pages);
	store_relaxed(&control->passed_address, (uintptr_t)&control->passed);
	return true;
}

static void shut(struct shm_connection *connection, enum link_gate gate)
{
	struct gate *page = gate_of(connection, gate);
	struct pollfd death = {.fd = connection->socket};
	uint64_t deadline = clock_now() + EXIT_WAIT;

	if (mprotect(page, (size_t)getpagesize(), PROT_NONE))
		log_errno("shut a peer on this host out");
	while (load_acquire(&connection->in.control->passed) == (uintptr_t)page &&
	       poll(&death, 1, 1) <= 0 && clock_now() < deadline)
		;
}

static void shut_regions(struct connection *base)
{
	shut(shm_of(base), GATE_REGIONS);
}

/* If this fails, so do the peer's copies, and this side makes them. */
static void reopen_regions(struct connection *base)
{
	mprotect(gate_of(shm_of(base), GATE_REGIONS), (size_t)getpagesize(),
		 PROT_READ | PROT_WRITE);
}

void shm_close_gates(struct shm_connection *connection)
{
	size_t size = GATES * (size_t)getpagesize();

	if (!connection->gates)
		return;
	if (!connection->loan &&
	    load_acquire(&connection->in.control->copies) == connection->copies_lent) {
		munmap(connection->gates, size);
		return;
	}
	for (enum link_gate gate = 0; gate < GATES; gate++)
		shut(connection, gate);
	/* The addresses must never be used again, but need no memory. */
	madvise(connection->gates, size, MADV_DONTNEED);
}

static uint32_t issue_ticket(struct connection *base)
{
	struct shm_connection *connection = shm_of(base);

	if (!open_gates(connection))
		return 0;
	if (!++connection->ticket)
		connection->ticket = 1;
	/* The frame that carries the ticket releases this. */
	store_relaxed(&connection->in.control->claim, connection->ticket);
	return connection->ticket;
}

static bool claim(struct connection *base, uint32_t ticket, bool own)
{
	struct shm_connection *connection = shm_of(base);
	struct ring_control *control = own ? connection->in.control : connection->out.control;
	bool claimed = ticket && atomic_compare_exchange_strong(&control->claim, &ticket, 0);

	connection->copies_lent += own && !claimed;
	connection->copies_claimed += !own && claimed;
	return claimed;
}

static bool open_loan(struct connection *base)
{
	return shm_of(base)->loan = open_gates(shm_of(base));
}

static void close_loan(struct connection *base)
{
	shm_of(base)->loan = false;
}

const struct link_copy shm_copy = {
	.read = read_remote,
	.write = write_remote,
	.issue_ticket = issue_ticket,
	.claim = claim,
	.open_loan = open_loan,
	.close_loan = close_loan,
	.pass = pass,
	.shut_regions = shut_regions,
	.reopen_regions = reopen_regions,
};
