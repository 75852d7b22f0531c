/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* A connected peer with no protocol of its own: the script says what it sends. */
#include "subject.h"

static struct link *puppet;
static struct connection *connection;

struct shm_connection *puppet_open(void)
{
	struct hello hello = subject_hello();
	struct link_event event;

	require(!shm_link_open(NULL, (struct trace_subject){0}, &puppet));
	require(!shm_connection_open(puppet, NULL, (struct trace_subject){0}, &connection));
	require(!shm_dial(connection, &subject.peer_address, &subject.address, &hello));
	tasks_run();
	require(shm_next_event(puppet, &event) && event.type == LINK_ACCEPTED);
	return shm_of(connection);
}

void puppet_drain(void)
{
	struct frame frame;

	for (int left = RING_CELLS; left && shm_peek(shm_of(connection), &frame); left--)
		shm_consume(shm_of(connection));
	shm_finish_reading(shm_of(connection));
}

void puppet_close(bool early)
{
	shm_connection_close(connection);
	shm_link_close(puppet);
	if (!early)
		subject_settle();
	subject_close();
}
