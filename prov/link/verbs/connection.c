/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* The life of a connection. */
#include <assert.h>
#include <errno.h>
#include <sched.h>
#include <stdlib.h>

#include "base/clock.h"
#include "base/log.h"
#include "link/verbs/parts.h"

/* A stopped queue pair drains in microseconds. */
#define CLOSE_PATIENCE (10 * MILLISECOND)

void connection_enter(struct verbs_connection *connection, enum connection_state state)
{
	struct verbs_link *link = connection->link;
	struct list *lists[CONNECTION_OVER + 1] = {
		[CONNECTION_QUEUED] = &link->queued,	 [CONNECTION_DIALLING] = &link->dialling,
		[CONNECTION_ANSWERED] = &link->answered, [CONNECTION_OPEN] = &link->open,
		[CONNECTION_ENDING] = &link->ending,	 [CONNECTION_DRAINING] = &link->ending,
		[CONNECTION_ENDED] = &link->ending};

	/* Only a retirement's end goes back. */
	assert(state > connection->state || state == CONNECTION_OVER ||
	       (connection->state == CONNECTION_RETIRED && state == CONNECTION_ENDED));
	if (lists[state] != lists[connection->state]) {
		list_detach(&connection->node);
		if (lists[state])
			list_append(lists[state], &connection->node);
	}
	connection->state = state;
	connection->since = clock_now();
	connection->sending = state == CONNECTION_OPEN;
}

int verbs_connection_open(struct link *base, void *owner, struct trace_subject subject,
			  struct connection **opened)
{
	static atomic_uint opened_before;
	struct verbs_connection *connection = calloc(1, sizeof(*connection));

	if (!connection)
		return log_error(-ENOMEM, "out of memory for a connection");
	connection->base =
		(struct connection){&verbs_link_type, LINK_VERBS, REACH_RDMA, .owner = owner};
	connection->link = link_of(base);
	connection->subject = subject;
	connection->subject.link = LINK_VERBS;
	connection->serial = ++opened_before;
	connection->unsignalled_max = SIGNAL_INTERVAL - 1;
	connection->unarrived_offset = sizeof(struct packet_header);
	list_init(&connection->holding);
	list_init(&connection->node);
	list_init(&connection->lingering);
	*opened = &connection->base;
	return 0;
}

void connection_free(struct verbs_connection *connection)
{
	connection_enter(connection, CONNECTION_OVER);
	if (!list_empty(&connection->lingering)) {
		transfer_discard_results(connection);
		return;
	}
	/* Another connection may be waiting for a buffer that this one gives back. */
	if (connection->pinned_buffers)
		events_wake(connection->link);
	if (connection->open)
		buffer_give(connection, connection->open);
	qp_close(connection);
	cq_finish_packets(connection, connection->next_number);
	transfer_discard_results(connection);
	free(connection);
}

/*
 * To destroy a queue pair drops its completions, and the SRQ's buffers with them. So the link
 * drains it first: later, unless transfers may still touch the caller's memory.
 */
void verbs_connection_close(struct connection *connection)
{
	struct verbs_connection *self = connection_of(connection);

	self->closing = self->deaf = true;
	list_remove(&self->holding);
	receive_discard(self);
	if (!self->qp || !self->link->srq || self->state < CONNECTION_ANSWERED ||
	    self->state > CONNECTION_DRAINING) {
		connection_free(self);
		return;
	}
	if (self->state < CONNECTION_DRAINING) {
		connection_enter(self, CONNECTION_DRAINING);
		self->drain_limit = self->since + qp_stop(self);
	}
	if (self->transfers) {
		uint64_t limit = min_size(self->drain_limit, clock_now() + CLOSE_PATIENCE);

		while (!qp_is_drained(self) && clock_now() < limit)
			sched_yield();
		connection_free(self);
		return;
	}
	transfer_discard_results(self);
	qp_hang_up(self);
	events_wake(self->link);
}

void connection_establish(struct verbs_connection *connection)
{
	connection->established = true;
	if (connection->state < CONNECTION_OPEN)
		connection_enter(connection, CONNECTION_OPEN);
}

void connection_end(struct verbs_connection *connection, int error)
{
	if (connection->awaits_peer)
		events_wake(connection->link);
	connection->awaits_peer = false;
	if (connection->state != CONNECTION_OPEN && connection->state != CONNECTION_ANSWERED)
		return;
	connection_enter(connection, CONNECTION_ENDING);
	connection->error = error;
	events_wake(connection->link);
}

void connection_fail(struct verbs_connection *connection, int error)
{
	if (connection->state == CONNECTION_ENDING && !connection->qp_failed)
		events_wake(connection->link);
	connection->qp_failed = true;
	connection_end(connection, error);
	/* The event of a queue pair's failure can come before the completion that names the cause.
	 */
	if (connection->error != -EPROTO &&
	    (error == -ENODEV || (error == -ETIMEDOUT && !connection->peer_ended)))
		connection->error = error;
}

void verbs_disconnect(struct connection *connection, bool gently)
{
	struct verbs_connection *self = connection_of(connection);

	retire_cancel(self);
	if (!gently) {
		self->hurried = self->peer_ended = true;
		events_wake(self->link);
	}
	if (self->state >= CONNECTION_ENDING)
		return;
	connection_end(self, -ECONNABORTED);
	if (gently && self->established) {
		self->awaits_peer = true;
		self->retirement_due = !post_retirement(self);
	}
}
