/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* The life of a connection, and who watches its socket. */
#include <assert.h>
#include <errno.h>
#include <stdlib.h>
#include <sys/eventfd.h>

#include "base/descriptor.h"
#include "base/log.h"
#include "link/tcp/socket.h"
#include "link/tcp/state.h"

void tcp_wake(struct tcp_link *link)
{
	eventfd_write(link->waker, 1);
}

void tcp_set_waking(struct tcp_link *link, bool set)
{
	struct epoll_event event = {.events = set ? EPOLLIN | EPOLLONESHOT : 0,
				    .data.ptr = &link->streams};

	if (set)
		tcp_mute(link, NULL);
	if (link->waking != set)
		epoll_ctl(link->base.descriptor, EPOLL_CTL_MOD, link->streams, &event);
	link->waking = set;
}

int tcp_connection_open(struct link *link, void *owner, struct trace_subject subject,
			struct connection **connection)
{
	struct tcp_connection *opened = malloc(sizeof(*opened));

	if (!opened)
		return log_error(-ENOMEM, "out of memory for a connection");
	*opened = (struct tcp_connection){
		.base = {link->type, LINK_TCP, REACH_NONE, .owner = owner},
		.link = tcp_link_of(link),
		.socket = -1,
		.holding_node = LIST_INITIALIZER(opened->holding_node),
		.reclaimable_node = LIST_INITIALIZER(opened->reclaimable_node),
		.ended_node = LIST_INITIALIZER(opened->ended_node)};
	*connection = &opened->base;
	return 0;
}

static int control(struct tcp_connection *connection, int operation)
{
	struct tcp_link *link = connection->link;
	struct epoll_event event = {.events = EPOLLIN, .data.ptr = connection};

	if (connection->blocked || connection->state == TCP_CONNECTING)
		event.events |= EPOLLOUT;
	return epoll_ctl(connection->state == TCP_OPEN ? link->streams : link->base.descriptor,
			 operation, connection->socket, &event);
}

void tcp_mute(struct tcp_link *link, struct tcp_connection *connection)
{
	link->streak = link->unmuted_reads = 0;
	/* Nothing reports that the kernel has memory again, and until then nobody may sleep. */
	if (link->muted && control(link->muted, EPOLL_CTL_ADD)) {
		if (!link->stays_muted)
			log_errno("watch a socket");
		link->stays_muted = true;
		tcp_wake(link);
		return;
	}
	link->stays_muted = false;
	link->muted = connection;
	if (connection)
		control(connection, EPOLL_CTL_DEL);
}

void tcp_set_blocked(struct tcp_connection *connection, bool blocked)
{
	if (connection->blocked == blocked)
		return;
	connection->blocked = blocked;
	connection->link->blocked_count += blocked ? 1 : -1;
	if (connection != connection->link->muted)
		control(connection, EPOLL_CTL_MOD);
}

static bool has_socket(enum tcp_state state)
{
	return state != TCP_IDLE && state != TCP_ENDED;
}

static void leave_streams(struct tcp_connection *connection)
{
	struct tcp_link *link = connection->link;
	struct intake *intake = &link->intake;

	tcp_set_blocked(connection, false);
	list_detach(&connection->holding_node);
	link->stream_count--;
	if (link->muted == connection)
		link->muted = NULL;
	if (link->last == connection)
		link->last = NULL;
	for (unsigned int i = intake->next; i < intake->count; i++)
		if (intake->ready[i] == connection)
			intake->ready[i] = NULL;
	if (intake->reading == connection) {
		intake->reading = NULL;
		intake->gap = false;
	}
}

int tcp_enter(struct tcp_connection *connection, enum tcp_state state)
{
	if (connection->state == TCP_OPEN)
		leave_streams(connection);
	if (has_socket(connection->state))
		control(connection, EPOLL_CTL_DEL);
	connection->state = state;
	if (state == TCP_OPEN) {
		connection->link->stream_count++;
		socket_stop_pacing(connection->socket);
	}
	connection->sending = state == TCP_OPEN && !connection->error;
	return has_socket(state) && control(connection, EPOLL_CTL_ADD) ? log_errno("watch a socket")
								       : 0;
}

static void close_socket(struct tcp_connection *connection, enum tcp_state state)
{
	tcp_enter(connection, state);
	/* A child between fork and exec may hold the socket too. */
	if (connection->socket >= 0)
		shutdown(connection->socket, SHUT_RDWR);
	descriptor_close(connection->socket);
	connection->socket = -1;
}

void tcp_abandon(struct tcp_connection *connection)
{
	close_socket(connection, TCP_IDLE);
	list_detach(&connection->ended_node);
}

void tcp_connection_close(struct connection *base)
{
	struct tcp_connection *connection = tcp_of(base);

	tcp_abandon(connection);
	list_remove(&connection->reclaimable_node);
	backlog_clear(&connection->backlog, &connection->link->stock);
	free(connection->stash);
	free(connection);
}

/* From now on the kernel answers new bytes with a reset, so all that it acknowledged is read. */
void tcp_shut(struct tcp_connection *connection, int error)
{
	if (connection->error || !has_socket(connection->state))
		return;
	tcp_check_arrival(connection);
	connection->error = error;
	connection->sending = false;
	tcp_set_blocked(connection, false);
	shutdown(connection->socket, SHUT_RDWR);
	tcp_note_traffic(connection->link);
}

/* Nothing here needs a moment to finish: what has not arrived is known to the byte. */
void tcp_disconnect(struct connection *connection, bool gently)
{
	tcp_shut(tcp_of(connection), -ECONNABORTED);
}

void tcp_end(struct tcp_connection *connection, int error, bool final)
{
	if (!final)
		tcp_check_arrival(connection);
	/* What the kernel has not delivered goes out on another connection, or to nobody. */
	setsockopt(connection->socket, SOL_SOCKET, SO_LINGER, &(struct linger){.l_onoff = 1},
		   sizeof(struct linger));
	close_socket(connection, TCP_ENDED);
	if (final || !connection->error)
		connection->error = error;
	connection->final |= final;
	list_append(&connection->link->ended, &connection->ended_node);
	tcp_wake(connection->link);
}

bool tcp_settle(struct connection *base, uint64_t cursor)
{
	struct tcp_connection *connection = tcp_of(base);

	assert(connection->state == TCP_IDLE);
	return !connection->final &&
	       replay_start(&connection->replay, &connection->backlog, cursor, connection->arrived);
}

bool tcp_next_unarrived(struct connection *base, struct frame *frame)
{
	frame->owner = base->owner;
	return replay_next(&tcp_of(base)->replay, frame);
}
