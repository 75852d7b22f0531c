/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Passes greetings and descriptors over Unix sockets. */
#include "link/shm/greeting.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/descriptor.h"
#include "base/log.h"
#include "link/shm/layout.h"

union control {
	struct cmsghdr header;
	char bytes[CMSG_SPACE(GREETING_DESCRIPTORS * sizeof(int))];
};

socklen_t greeting_address(const struct address *name, struct sockaddr_un *address)
{
	*address = (struct sockaddr_un){.sun_family = AF_UNIX};

	int length = snprintf(address->sun_path + 1, sizeof(address->sun_path) - 1, "weft/%s",
			      address_text(name).text);

	return offsetof(struct sockaddr_un, sun_path) + 1 + length;
}

int greeting_identify(int socket, pid_t *process)
{
	struct ucred credentials;
	socklen_t length = sizeof(credentials);

	if (getsockopt(socket, SOL_SOCKET, SO_PEERCRED, &credentials, &length))
		return log_errno("identify a peer on this host");
	if (credentials.uid != geteuid()) {
		log_info("a peer is user %u, and shared memory is for user %u alone",
			 credentials.uid, geteuid());
		return -EACCES;
	}
	*process = credentials.pid;
	return 0;
}

static int socket_error(const char *what)
{
	switch (errno) {
	case EPIPE:
	case ECONNRESET:
	case ENOTCONN:
		return -ECONNRESET;
	case EAGAIN:
	case ETOOMANYREFS:
		return -EAGAIN;
	default:
		return log_errno(what);
	}
}

int greeting_send(int socket, struct greeting *greeting, const int *descriptors, size_t count)
{
	union control control = {.bytes = {0}};
	struct iovec iov = {greeting, sizeof(*greeting)};
	struct msghdr message = {.msg_iov = &iov, .msg_iovlen = 1};

	greeting->version = GREETING_VERSION;
	if (count) {
		message.msg_control = &control;
		message.msg_controllen = CMSG_SPACE(count * sizeof(int));
		control.header.cmsg_level = SOL_SOCKET;
		control.header.cmsg_type = SCM_RIGHTS;
		control.header.cmsg_len = CMSG_LEN(count * sizeof(int));
		memcpy(control.bytes + CMSG_LEN(0), descriptors, count * sizeof(int));
	}
	if (sendmsg(socket, &message, MSG_DONTWAIT | MSG_NOSIGNAL) < 0)
		return socket_error("greet a peer on this host");
	return 0;
}

static int check(const struct greeting *greeting, size_t length, int flags)
{
	if (length != sizeof(*greeting) || flags & MSG_TRUNC ||
	    greeting->version != GREETING_VERSION)
		return log_error(-EPROTO,
				 "a peer on this host has shared-memory version %#x, not %#x: use "
				 "one release of weft throughout the job",
				 greeting->version, GREETING_VERSION);
	if (flags & MSG_CTRUNC) {
		errno = EMFILE;
		return log_errno("receive a peer's shared memory");
	}
	if (greeting->bell >= MAILBOX_BELLS || greeting->error < 0 || greeting->error > EHWPOISON)
		return log_error(-EPROTO, "a peer on this host sent a malformed greeting");
	return 0;
}

int greeting_receive(int socket, struct greeting *greeting, int descriptors[GREETING_DESCRIPTORS])
{
	union control control;
	struct iovec iov = {greeting, sizeof(*greeting)};
	struct msghdr message = {.msg_iov = &iov,
				 .msg_iovlen = 1,
				 .msg_control = &control,
				 .msg_controllen = sizeof(control)};

	*greeting = (struct greeting){0};
	for (size_t i = 0; i < GREETING_DESCRIPTORS; i++)
		descriptors[i] = -1;

	ssize_t length = recvmsg(socket, &message, MSG_DONTWAIT | MSG_CMSG_CLOEXEC);

	/* A refusal without reading our greeting resets the socket; the refusal comes behind. */
	if (length < 0 && errno == ECONNRESET)
		length = recvmsg(socket, &message, MSG_DONTWAIT | MSG_CMSG_CLOEXEC);
	if (length < 0)
		return socket_error("hear from a peer on this host");
	if (CMSG_FIRSTHDR(&message) && control.header.cmsg_type == SCM_RIGHTS)
		memcpy(descriptors, control.bytes + CMSG_LEN(0),
		       min_size(control.header.cmsg_len - CMSG_LEN(0),
				GREETING_DESCRIPTORS * sizeof(int)));

	int error = length ? check(greeting, length, message.msg_flags) : -ECONNRESET;

	if (error)
		greeting_close_descriptors(descriptors);
	return error;
}

void greeting_close_descriptors(int descriptors[GREETING_DESCRIPTORS])
{
	for (size_t i = 0; i < GREETING_DESCRIPTORS; i++) {
		if (descriptors[i] >= 0)
			close(descriptors[i]);
		descriptors[i] = -1;
	}
}

void greeting_refuse(int socket, int error)
{
	greeting_send(socket, &(struct greeting){.error = -error}, NULL, 0);
}

void shm_connreq_free(struct shm_connreq *connreq)
{
	greeting_close_descriptors(connreq->descriptors);
	descriptor_close(connreq->socket);
	free(connreq);
}
