/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * Copies between two processes' own memory. A process number may pass to another process, and a
 * closed endpoint's buffers to other uses, so each copy also checks the peer's cookie.
 *
 * A writer can be stopped for any time after that check, but not within its system call, which goes
 * through its vector in order and ends at the first fault. So a write begins at a gate: a page that
 * the reader takes away for good if it closes while a copy is outstanding.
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

/* For a writer that has passed the gate. One that has since met a fault may never say so. */
#define EXIT_WAIT (5 * SECOND)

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

/*
 * The kernel looks a page up before it writes to it. So the gate comes twice: either the reader
 * sees the first write after it has shut the gate, or the second faults.
 */
static int write_through_gate(struct shm_connection *connection, void *local, uint64_t remote,
			      size_t length)
{
	struct ring_control *control = connection->out.control;
	struct iovec number = {&connection->copies_made, sizeof(connection->copies_made)};
	struct iovec gate = {(void *)(uintptr_t)load_relaxed(&control->gate), number.iov_len};
	struct iovec from[] = {number, number, {local, length}, number};
	struct iovec to[] = {gate,
			     gate,
			     {(void *)(uintptr_t)remote, length},
			     {(void *)(uintptr_t)load_relaxed(&control->exit), number.iov_len}};
	ssize_t copied = process_vm_writev(connection->peer_process, from, ARRAY_SIZE(from), to,
					   ARRAY_SIZE(to), 0);

	if (copied < 0 && errno != EFAULT)
		return give_up(connection, errno);
	return (size_t)copied == length + 3 * number.iov_len ? 0 : explain_fault(connection);
}

static int write_remote(struct connection *base, void *local, uint64_t remote, size_t length)
{
	struct shm_connection *connection = shm_of(base);
	int error = check_cookie(connection);

	connection->copies_made++;
	pulse_excuse(&connection->link->base, true);
	if (!error)
		error = write_through_gate(connection, local, remote, length);
	pulse_excuse(&connection->link->base, false);
	/* Pairs with the acquires in shm_close_gate(). */
	store_release(&connection->out.control->copies, connection->copies_made);
	return error;
}

static bool open_gate(struct shm_connection *connection)
{
	size_t page = (size_t)getpagesize();
	uint8_t *pages =
		mmap(NULL, 2 * page, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

	if (pages == MAP_FAILED)
		return false;
	connection->gate = pages;
	store_relaxed(&connection->in.control->gate, (uintptr_t)pages);
	store_relaxed(&connection->in.control->exit, (uintptr_t)pages + page);
	return true;
}

static void await_exit(struct shm_connection *connection, size_t page)
{
	const _Atomic uint32_t *gate = (_Atomic uint32_t *)connection->gate;
	const _Atomic uint32_t *exit = (_Atomic uint32_t *)(connection->gate + page);
	struct pollfd death = {.fd = connection->socket};
	uint64_t deadline = clock_now() + EXIT_WAIT;

	while (*gate != *exit && *gate != load_acquire(&connection->in.control->copies) &&
	       poll(&death, 1, 1) <= 0 && clock_now() < deadline)
		;
}

void shm_close_gate(struct shm_connection *connection)
{
	size_t page = (size_t)getpagesize();

	if (!connection->gate)
		return;
	if (load_acquire(&connection->in.control->copies) == connection->copies_lent) {
		munmap(connection->gate, 2 * page);
		return;
	}
	if (mprotect(connection->gate, page, PROT_READ))
		log_errno("shut a peer on this host out");
	await_exit(connection, page);
	/* The addresses must never be used again, but need no memory. */
	mprotect(connection->gate, 2 * page, PROT_NONE);
	madvise(connection->gate, 2 * page, MADV_DONTNEED);
}

static uint32_t issue_ticket(struct connection *base)
{
	struct shm_connection *connection = shm_of(base);

	if (!connection->gate && !open_gate(connection))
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
	return claimed;
}

const struct link_copy shm_copy = {read_remote, write_remote, issue_ticket, claim};
