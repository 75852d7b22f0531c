/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Accepts sockets, and seats those that are not readable yet. */
#include "link/lobby.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/socket.h>
#include <unistd.h>

#include "base/descriptor.h"
#include "base/log.h"

/* So that a flood of strangers cannot hold the caller. The descriptor stays readable. */
#define EVENTS_AT_ONCE 64

static int watch(struct lobby *lobby, int fd)
{
	struct epoll_event event = {.events = EPOLLIN, .data.fd = fd};

	return epoll_ctl(lobby->descriptor, EPOLL_CTL_ADD, fd, &event) ? log_errno("watch a socket")
								       : 0;
}

static void unwatch(struct lobby *lobby, int fd)
{
	epoll_ctl(lobby->descriptor, EPOLL_CTL_DEL, fd, NULL);
}

static int open_spare(void)
{
	return open("/", O_PATH | O_CLOEXEC);
}

static int start(struct lobby *lobby)
{
	if (listen(lobby->socket, SOMAXCONN))
		return errno == EADDRINUSE ? -EADDRINUSE : log_errno("listen for peers");
	lobby->descriptor = epoll_create1(EPOLL_CLOEXEC);
	if (lobby->descriptor < 0)
		return log_errno("create an epoll set");
	lobby->spare = open_spare();
	return watch(lobby, lobby->socket);
}

int lobby_open(struct lobby *lobby, int socket, void (*turn_away)(int socket, int error))
{
	*lobby = (struct lobby){.descriptor = -1,
				.socket = socket,
				.spare = -1,
				.timer = -1,
				.turn_away = turn_away};

	int error = start(lobby);

	if (error)
		lobby_close(lobby);
	return error;
}

void lobby_close(struct lobby *lobby)
{
	for (size_t i = 0; i < lobby->count; i++)
		descriptor_close(lobby->visitors[i].socket);
	descriptor_close(lobby->socket);
	descriptor_close(lobby->descriptor);
	descriptor_close(lobby->spare);
	descriptor_close(lobby->timer);
}

/* Without a descriptor for the timer, the next visitor brings another try. */
static void set_timer(struct lobby *lobby)
{
	if (lobby->count && lobby->timer < 0) {
		lobby->timer = timerfd_create(CLOCK_MONOTONIC, TFD_NONBLOCK | TFD_CLOEXEC);
		if (lobby->timer >= 0)
			watch(lobby, lobby->timer);
	}
	if (lobby->timer < 0)
		return;
	if (lobby->count) {
		clock_set_timer(lobby->timer, lobby->visitors->leaves_at);
		return;
	}
	unwatch(lobby, lobby->timer);
	close(lobby->timer);
	lobby->timer = -1;
}

static int unseat(struct lobby *lobby, int socket)
{
	struct visitor *visitor = lobby->visitors;

	while (visitor->socket != socket)
		visitor++;
	lobby->count--;
	memmove(visitor, visitor + 1,
		(lobby->visitors + lobby->count - visitor) * sizeof(*visitor));
	unwatch(lobby, socket);
	set_timer(lobby);
	return socket;
}

static void dismiss(struct lobby *lobby, int socket, int error)
{
	lobby->turn_away(socket, error);
	descriptor_close(socket);
}

static void dismiss_oldest(struct lobby *lobby)
{
	dismiss(lobby, unseat(lobby, lobby->visitors->socket), -EAGAIN);
}

static void seat(struct lobby *lobby, int socket)
{
	int error = watch(lobby, socket);

	if (error) {
		dismiss(lobby, socket, error);
		return;
	}
	if (lobby->count == LOBBY_SEATS)
		dismiss_oldest(lobby);
	lobby->visitors[lobby->count++] = (struct visitor){socket, clock_now() + LOBBY_PATIENCE};
	set_timer(lobby);
}

static int accept_socket(struct lobby *lobby)
{
	return descriptor_mark_private(
		accept4(lobby->socket, NULL, NULL, SOCK_NONBLOCK | SOCK_CLOEXEC));
}

static void refuse_by_spare(struct lobby *lobby, int error)
{
	descriptor_close(lobby->spare);

	int socket = accept_socket(lobby);

	if (socket >= 0)
		dismiss(lobby, socket, error);
	else
		usleep(1000); /* The socket stays readable: don't spin. */
	lobby->spare = open_spare();
}

static int admit(struct lobby *lobby)
{
	struct pollfd visitor = {.fd = accept_socket(lobby), .events = POLLIN};

	if (visitor.fd < 0) {
		if (errno != EAGAIN && errno != ECONNABORTED)
			refuse_by_spare(lobby, log_errno("accept a peer"));
		return -1;
	}
	if (poll(&visitor, 1, 0) == 1)
		return visitor.fd;
	seat(lobby, visitor.fd);
	return -1;
}

int lobby_next(struct lobby *lobby)
{
	struct epoll_event event;
	int socket = -1;

	for (int left = EVENTS_AT_ONCE;
	     left && socket < 0 && epoll_wait(lobby->descriptor, &event, 1, 0) == 1; left--) {
		if (event.data.fd == lobby->socket)
			socket = admit(lobby);
		else if (event.data.fd == lobby->timer)
			dismiss_oldest(lobby);
		else
			socket = unseat(lobby, event.data.fd);
	}
	return socket;
}
