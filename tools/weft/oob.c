/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Joins two processes by a socket pair or by TCP. */
#include "weft/oob.h"

#include <arpa/inet.h>
#include <errno.h>
#include <netdb.h>
#include <netinet/tcp.h>
#include <poll.h>
#include <sched.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/clock.h"
#include "weft/output.h"

#define RETRY_MILLISECONDS 50

static bool report_departure(void)
{
	return refuse("the other process has gone");
}

bool oob_fork(struct oob *oob)
{
	int fds[2];

	if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, fds))
		return refuse("cannot make a socket pair: %s", strerror(errno));
	(void)fflush(NULL);

	pid_t child = fork();

	if (child < 0) {
		notice("cannot start a second process: %s", strerror(errno));
		close(fds[0]);
		close(fds[1]);
		return false;
	}
	if (!child)
		prctl(PR_SET_PDEATHSIG, SIGTERM);
	*oob = (struct oob){.fd = fds[!child], .leader = child, .child = child};
	close(fds[!!child]);
	return true;
}

static struct addrinfo *resolve(const char *host, uint16_t port)
{
	struct addrinfo hints = {.ai_socktype = SOCK_STREAM, .ai_flags = AI_PASSIVE};
	struct addrinfo *found = NULL;
	char service[sizeof("65535")];

	(void)snprintf(service, sizeof(service), "%u", port);

	int error = getaddrinfo(host, service, &hints, &found);

	if (error)
		notice("cannot resolve '%s': %s", host ? host : "*", gai_strerror(error));
	return error ? NULL : found;
}

static struct address local_address(int fd)
{
	struct address address = {0};

	address_of_socket(&address, fd);
	return address;
}

static void adopt(struct oob *oob, int fd, bool leader)
{
	struct address local = local_address(fd);

	*oob = (struct oob){.fd = fd, .leader = leader};
	inet_ntop(local.family, local.ip, oob->local, sizeof(oob->local));
	setsockopt(fd, IPPROTO_TCP, TCP_NODELAY, &(int){1}, sizeof(int));
	setsockopt(fd, SOL_SOCKET, SO_KEEPALIVE, &(int){1}, sizeof(int));
}

static bool start_listening(int fd, const struct addrinfo *at, uint64_t deadline)
{
	(void)deadline;
	return !setsockopt(fd, SOL_SOCKET, SO_REUSEADDR, &(int){1}, sizeof(int)) &&
	       !bind(fd, at->ai_addr, at->ai_addrlen) && !listen(fd, 1);
}

/* Every attempt gets a second, so that a deadline that has passed still allows one. */
static bool start_connection(int fd, const struct addrinfo *at, uint64_t deadline)
{
	uint64_t now = clock_now();
	struct timespec left = clock_timespec(max_size(deadline, now + SECOND) - now);
	struct timeval limit = {left.tv_sec, left.tv_nsec / 1000};

	setsockopt(fd, SOL_SOCKET, SO_SNDTIMEO, &limit, sizeof(limit));
	if (connect(fd, at->ai_addr, at->ai_addrlen)) {
		errno = errno == EINPROGRESS ? ETIMEDOUT : errno;
		return false;
	}
	return !setsockopt(fd, SOL_SOCKET, SO_SNDTIMEO, &(struct timeval){0}, sizeof(limit));
}

/* A socket for the first address that start() accepts, or the last error, negated. */
static int open_first(const struct addrinfo *at, uint64_t deadline,
		      bool (*start)(int, const struct addrinfo *, uint64_t))
{
	int error = EADDRNOTAVAIL;

	for (; at; at = at->ai_next) {
		int fd = socket(at->ai_family, SOCK_STREAM | SOCK_CLOEXEC, 0);

		if (fd >= 0 && start(fd, at, deadline))
			return fd;
		error = errno;
		if (fd >= 0)
			close(fd);
	}
	return -error;
}

bool oob_listen(struct oob *oob, const char *host, uint16_t port)
{
	struct addrinfo *found = resolve(host, port);

	if (!found)
		return false;

	int listener = open_first(found, CLOCK_NEVER, start_listening);

	freeaddrinfo(found);
	if (listener < 0)
		return refuse("cannot listen on port %u: %s", port, strerror(-listener));

	struct address local = local_address(listener);

	notice("listening on %s", address_text(&local).text);

	int fd = accept4(listener, NULL, NULL, SOCK_CLOEXEC);

	if (fd < 0)
		notice("cannot accept a connection: %s", strerror(errno));
	else
		adopt(oob, fd, false);
	close(listener);
	return fd >= 0;
}

bool oob_connect(struct oob *oob, const char *host, uint16_t port, uint64_t deadline)
{
	struct addrinfo *found = resolve(host, port);
	int fd;

	if (!found)
		return false;
	while ((fd = open_first(found, deadline, start_connection)) == -ECONNREFUSED &&
	       clock_now() < deadline)
		poll(NULL, 0, RETRY_MILLISECONDS);
	freeaddrinfo(found);
	if (fd < 0)
		return refuse("cannot connect to %s, port %u: %s", host, port, strerror(-fd));
	adopt(oob, fd, true);
	return true;
}

uint16_t oob_port(const struct oob *oob)
{
	return local_address(oob->fd).port;
}

bool oob_close(struct oob *oob)
{
	int status = 0;

	close(oob->fd);
	if (oob->child && waitpid(oob->child, &status, 0) < 0)
		return refuse("cannot wait for the other process: %s", strerror(errno));
	if (WIFSIGNALED(status))
		notice("the other process ended with: %s", strsignal(WTERMSIG(status)));
	return !status;
}

bool oob_swap(struct oob *oob, const void *ours, void *theirs, size_t length)
{
	struct pollfd readable = {.fd = oob->fd, .events = POLLIN};

	if (send(oob->fd, ours, length, MSG_NOSIGNAL) != (ssize_t)length)
		return report_departure();
	while (oob->idle && !poll(&readable, 1, 0)) {
		oob->idle(oob->idle_argument);
		sched_yield();
	}
	return recv(oob->fd, theirs, length, MSG_WAITALL) == (ssize_t)length || report_departure();
}

bool oob_barrier(struct oob *oob)
{
	char theirs;

	return oob_swap(oob, "", &theirs, 1);
}

bool oob_yield(struct oob *oob)
{
	struct pollfd closed = {.fd = oob->fd, .events = POLLRDHUP};

	sched_yield();
	return poll(&closed, 1, 0) <= 0 || report_departure();
}
