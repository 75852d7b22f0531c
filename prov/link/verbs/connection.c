/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* The life of a connection, which outlasts its queue pairs. */
#include <errno.h>
#include <stdlib.h>

#include "base/clock.h"
#include "base/log.h"
#include "link/verbs/state.h"

/* A peer's disconnection can overtake its adapter's answer to a write. */
#define WRITE_GRACE SECOND

int verbs_connection_open(struct link *base, void *owner, struct trace_subject subject,
			  struct connection **opened)
{
	struct verbs_connection *connection = calloc(1, sizeof(*connection));

	if (!connection)
		return log_error(-ENOMEM, "out of memory for a connection");
	connection->base = (struct connection){&verbs_link_type, LINK_VERBS, REACH_RDMA, owner};
	connection->link = link_of(base);
	connection->subject = subject;
	connection->subject.link = LINK_VERBS;
	list_init(&connection->holding);
	list_init(&connection->ending);
	*opened = &connection->base;
	return 0;
}

void verbs_connection_close(struct connection *connection)
{
	struct verbs_connection *self = connection_of(connection);

	self->closing = true;
	self->state = CONNECTION_IDLE;
	self->sending = false;
	/* Another connection may be waiting for a buffer that this one gives back. */
	if (self->pinned_buffers)
		events_wake(self->link);
	if (self->open)
		buffer_give(self, self->open);
	list_remove(&self->holding);
	list_remove(&self->ending);
	qp_close(self);
	cq_finish_packets(self, self->next_number);
	receive_discard(self);
	transfer_discard_results(self);
	free(self);
}

static void start_sending(struct verbs_connection *connection)
{
	connection->sending = connection->state == CONNECTION_ACCEPTED && connection->established &&
			      connection->resumed;
	post_waiting(connection);
}

void connection_establish(struct verbs_connection *connection)
{
	connection->established = true;
	start_sending(connection);
}

uint64_t verbs_cursor(struct connection *connection)
{
	return connection_of(connection)->expected;
}

bool verbs_resume(struct connection *connection, uint64_t cursor)
{
	struct verbs_connection *self = connection_of(connection);
	uint16_t expected = cursor;

	send_seal(self);
	if (distance(self->next_to_arrive, expected) >
	    distance(self->next_to_arrive, self->next_to_post))
		return false;
	cq_finish_packets(self, expected);
	self->unposted = self->oldest;
	self->next_to_post = expected;
	/* An idle connection has consumed all that arrived, at either end. */
	self->peer_consumed = expected;
	self->resumed = true;
	start_sending(self);
	return true;
}

void connection_end(struct verbs_connection *connection, int error)
{
	if (connection->state != CONNECTION_ACCEPTED)
		return;
	connection->state = CONNECTION_ENDING;
	connection->sending = false;
	connection->error = error;
	connection->end_by = clock_now() + WRITE_GRACE;
	list_append(&connection->link->ending, &connection->ending);
	events_wake(connection->link);
}

void connection_fail(struct verbs_connection *connection, int error)
{
	if (connection->state == CONNECTION_ENDING && !connection->qp_failed)
		events_wake(connection->link);
	connection->qp_failed = true;
	connection_end(connection, error);
}

void verbs_disconnect(struct connection *connection)
{
	connection_end(connection_of(connection), -ECONNABORTED);
}
