/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* What two processes tell each other on the socket, once in each direction, to connect. */
#pragma once

#include <sys/socket.h>
#include <sys/un.h>

#include "link/link.h"

/* Changes with this structure and with layout.h. */
#define GREETING_VERSION 0x77660003U

enum {
	GREETING_MAILBOX,
	GREETING_CHANNEL, /* only from the side that dials */
	GREETING_DESCRIPTORS,
};

struct greeting {
	uint32_t version;
	int32_t error; /* in an answer: the positive errno for which the link itself refuses */
	uint8_t accepted;
	uint8_t barriers;
	uint16_t unused;
	struct address from;
	uint32_t bell;
	uint32_t padding;
	uint64_t cookie;
	uint64_t cookie_address;
	uint8_t words[LINK_ANSWER_SIZE];
};

struct shm_connreq {
	struct link_connreq base;
	int socket;
	pid_t process;
	int descriptors[GREETING_DESCRIPTORS];
	struct greeting greeting;
};

/* The abstract socket of the endpoint with that name. Returns the length. */
socklen_t greeting_address(const struct address *name, struct sockaddr_un *address);
/* -EACCES for another user's process. One in another PID namespace may have number 0. */
int greeting_identify(int socket, pid_t *process);
/* -ECONNRESET if the other side has gone, -EAGAIN if the system is busy: neither is logged. */
int greeting_send(int socket, struct greeting *greeting, const int *descriptors, size_t count);
/* The same errors, -EAGAIN for none yet. Absent descriptors are -1; on error, all are. */
int greeting_receive(int socket, struct greeting *greeting, int descriptors[GREETING_DESCRIPTORS]);
void greeting_close_descriptors(int descriptors[GREETING_DESCRIPTORS]);
/* Tells the other side of a negative error. */
void greeting_refuse(int socket, int error);
/* Closes what it still holds. */
void shm_connreq_free(struct shm_connreq *connreq);
