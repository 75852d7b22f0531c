/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * Copies between two processes' own memory. A process number may pass to another process, and a
 * closed endpoint's buffers to other uses, so each copy also checks the peer's cookie.
 */
#include <errno.h>
#include <string.h>
#include <sys/uio.h>

#include "base/log.h"
#include "link/shm/shm.h"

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
	int error = read_with_cookie(connection, local, remote, length);

	return error == -EFAULT ? explain_fault(connection) : error;
}

static int write_remote(struct connection *base, void *local, uint64_t remote, size_t length)
{
	struct shm_connection *connection = shm_of(base);
	struct iovec from = {local, length};
	struct iovec to = {(void *)(uintptr_t)remote, length};
	int error = check_cookie(connection);

	if (error)
		return error;

	ssize_t copied = process_vm_writev(connection->peer_process, &from, 1, &to, 1, 0);

	if (copied < 0 && errno != EFAULT)
		return give_up(connection, errno);
	return (size_t)copied == length ? 0 : explain_fault(connection);
}

static uint32_t issue_ticket(struct connection *base)
{
	struct shm_connection *connection = shm_of(base);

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

	return ticket && atomic_compare_exchange_strong(&control->claim, &ticket, 0);
}

const struct link_copy shm_copy = {read_remote, write_remote, issue_ticket, claim};
