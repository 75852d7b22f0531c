/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Dials the endpoint, and answers its dials, with damaged greetings, hellos and answers. */
#include <fcntl.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

#include "link/shm/greeting.h"
#include "link/shm/segment.h"
#include "subject.h"

#define SOCKETS 4
#define SOCKET_TYPE (SOCK_SEQPACKET | SOCK_NONBLOCK)

static int sockets[SOCKETS];
static int listener;

static int open_descriptor(uint8_t choice, size_t size)
{
	int fd;

	if (choice < 240)
		return segment_create(size);
	if (choice < 248)
		return segment_create(size - 1);
	if (choice >= 252)
		return open("/", O_PATH);
	fd = memfd_create("unsealed", 0);
	require(!ftruncate(fd, (off_t)size));
	return fd;
}

static void greet(int socket, const void *words, size_t length, size_t count)
{
	struct greeting greeting = {.version = GREETING_VERSION,
				    .accepted = true,
				    .from = subject.peer_address,
				    .cookie = 1};
	uint8_t shape = script_byte();
	int descriptors[] = {open_descriptor(script_byte(), sizeof(struct mailbox)),
			     open_descriptor(script_byte(), sizeof(struct channel)), -1};
	union {
		struct cmsghdr header;
		char bytes[CMSG_SPACE(sizeof(descriptors))];
	} control = {.bytes = {0}};
	struct iovec pieces[] = {
		{&greeting, shape == 255 ? script_byte() % sizeof(greeting) : sizeof(greeting)},
		{&shape, shape == 254}};

	descriptors[2] = descriptors[0];
	if (shape >= 240 && shape < 248)
		count = shape % 4;
	if (shape < 64)
		greeting.accepted = false;
	memcpy(greeting.words, words, length);
	script_patch(greeting.words, LINK_CONNREQ_SIZE);
	if (shape % 2)
		script_patch(&greeting, offsetof(struct greeting, words));
	control.header = (struct cmsghdr){.cmsg_len = CMSG_LEN(count * sizeof(int)),
					  .cmsg_level = SOL_SOCKET,
					  .cmsg_type = SCM_RIGHTS};
	memcpy(control.bytes + CMSG_LEN(0), descriptors, sizeof(descriptors));
	sendmsg(socket,
		&(struct msghdr){.msg_iov = pieces,
				 .msg_iovlen = 2,
				 .msg_control = &control,
				 .msg_controllen = count ? CMSG_SPACE(count * sizeof(int)) : 0},
		MSG_NOSIGNAL);
	close(descriptors[0]);
	close(descriptors[1]);
}

static void replace(int *socket, int fd)
{
	if (*socket >= 0)
		close(*socket);
	*socket = fd;
}

static void dial(int *own, enum fi_ep_type type, bool silent)
{
	struct sockaddr_un name;
	socklen_t length = greeting_address(&subject.address, &name);
	struct hello hello = subject_hello();

	replace(own, socket(AF_UNIX, SOCKET_TYPE, 0));
	hello.endpoint_type = type;
	hello.kind = type == FI_EP_MSG ? HELLO_CALL : HELLO_NEW;
	if (!connect(*own, (struct sockaddr *)&name, length) && !silent)
		greet(*own, &hello, sizeof(hello), GREETING_DESCRIPTORS);
}

static void answer(int *own)
{
	struct answer answer = {.version = WIRE_VERSION,
				.verdict = script_byte() % (VERDICT_FAILED + 2),
				.port = subject.peer_address.port,
				.nonce = 0x81};

	replace(own, accept4(listener, NULL, NULL, SOCK_NONBLOCK));
	if (*own >= 0)
		greet(*own, &answer, sizeof(answer), 1);
}

static void take_events(bool accepting)
{
	for (int error = 0; error < 2; error++) {
		for (struct event *event; (event = event_queue_find(&subject.events, error));) {
			require(event->length <= CONNECTION_DATA_SIZE);
			if (event->caller && accepting)
				engine_accept(subject.engine, event->caller, "yes", 3);
			else if (event->caller)
				caller_reject(event->caller, "no", 2);
			event_queue_drop(&subject.events, event);
		}
	}
}

static void manage_connection(void)
{
	static const uint8_t data[CONNECTION_DATA_SIZE];
	uint8_t choice = script_byte();

	if (choice <= sizeof(data))
		engine_connect(subject.engine, &subject.peer_address, data, choice);
	else if (choice < 240)
		take_events(choice % 4);
	else
		engine_shutdown(subject.engine);
}

static void step(enum fi_ep_type type)
{
	uint8_t choice = script_byte();
	int *own = &sockets[choice / 16 % SOCKETS];

	choice %= 16;
	if (choice < 3)
		dial(own, type, choice == 2);
	else if (choice < 6)
		answer(own);
	else if (choice < 7)
		replace(own, -1);
	else if (choice < 8)
		subject_pass_time();
	else if (choice < 11)
		tasks_run();
	else if (choice < 14 && type == FI_EP_MSG)
		manage_connection();
	else
		subject_act();
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	struct sockaddr_un name;

	script_open(data, size);

	enum fi_ep_type type = script_byte() % 2 ? FI_EP_MSG : FI_EP_RDM;

	subject_open(type, false);
	if (type == FI_EP_MSG)
		station_listen(subject.station, &subject.events, &subject.fid);

	socklen_t length = greeting_address(&subject.peer_address, &name);

	listener = socket(AF_UNIX, SOCKET_TYPE, 0);
	require(!bind(listener, (struct sockaddr *)&name, length) && !listen(listener, 8));
	memset(sockets, -1, sizeof(sockets));
	while (script_has_more())
		step(type);
	for (size_t i = 0; i < SOCKETS; i++)
		replace(&sockets[i], -1);
	tasks_run();
	take_events(false);
	replace(&listener, -1);
	subject_settle();
	take_events(false);
	subject_close();
	return 0;
}
