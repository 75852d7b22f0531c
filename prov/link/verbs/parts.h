/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* What the verbs link's files call of each other. */
#pragma once

#include "link/verbs/state.h"

/* buffer.c. Pins those that the link has; the first time, the least that works. */
int buffers_pin(struct verbs_link *link);
/* Takes back those that were posted to an SRQ that has gone. */
void buffers_recall(struct verbs_link *link);
void buffers_close(struct verbs_link *link);
/* Adds receive buffers, to the spent ones, if the peers could fill more and there is room. */
void buffers_grow_receives(struct verbs_link *link);
/* The same before a peer's first packet, where the memlock limit has much to spare. */
void buffers_expect_peer(struct verbs_link *link);
/* Without an SRQ: gives a connection receive buffers of its own. Returns how many, or an error. */
int buffers_assign(struct verbs_connection *connection);
/* Takes them back, once its queue pair has gone. */
void buffers_unassign(struct verbs_connection *connection);
/* NULL if the connection has its share already. */
struct buffer *buffer_take_pinned(struct verbs_connection *connection);

static inline struct buffer *buffer_take(struct verbs_connection *connection, size_t size)
{
	struct verbs_link *link = connection->link;
	struct buffer *buffer = size <= link->inline_size ? pool_get(&link->inline_buffers) : NULL;

	if (!buffer)
		return buffer_take_pinned(connection);
	buffer->bytes = (uint8_t *)(buffer + 1);
	buffer->key = 0;
	buffer->pinned = false;
	return buffer;
}

static inline void buffer_give(struct verbs_connection *connection, struct buffer *buffer)
{
	struct verbs_link *link = connection->link;

	if (!buffer->pinned) {
		pool_put(&link->inline_buffers, buffer);
		return;
	}
	buffer->next = link->free_buffers;
	link->free_buffers = buffer;
	link->free_count++;
	connection->pinned_buffers--;
}

/* cq.c. Handles all that is there at the start. */
void cq_reap_all(struct verbs_link *link);
/* For a queue that is new, or has just given its event. */
void cq_await_nudge(struct verbs_link *link);
/* Takes note that the requests up to this count have left the send queue. */
void cq_finish_wrs(struct verbs_connection *connection, uint32_t finished);
/* Frees the packets before this number. */
void cq_finish_packets(struct verbs_connection *connection, uint16_t number);

/* connection.c */
void connection_enter(struct verbs_connection *connection, enum connection_state state);
/* Frees one that has been closed, with any queue pair; if that lingers, when it goes. */
void connection_free(struct verbs_connection *connection);
/* Starts to end an accepted connection. */
void connection_end(struct verbs_connection *connection, int error);
/* The same, when the queue pair will complete nothing more. */
void connection_fail(struct verbs_connection *connection, int error);
/* The peer's queue pair is ready to receive. */
void connection_establish(struct verbs_connection *connection);

/* dial.c. Ends a dial, with no event. */
void dial_abandon(struct verbs_connection *connection);
/* Returns whether the connection manager's event gives one for the protocol. */
bool dial_handle_event(struct rdma_cm_event *received, struct link_event *event);
/* Starts the queued dials whose turn has come. True if one has failed; else may lower "next". */
bool dial_start_queued(struct verbs_link *link, struct link_event *event, uint64_t *next);

/* event.c. Makes an epoll set, which the caller closes, also after an error. */
int events_open_set(int *set, const int *members, size_t count);
int events_add(int set, const int *members, size_t count);
/* Makes the descriptor readable. */
void events_wake(struct verbs_link *link);
/* Ends every connection of the link. Safe from any thread, as is events_wake(). */
void events_fail(struct verbs_link *link);
void events_fail_device(struct verbs_device *device);
/* Passes the device's asynchronous events on to the links that they concern. */
void events_read_device(struct verbs_device *device);

/* listener.c. Frees the connreq, but not its id. */
void connreq_free(struct verbs_connreq *connreq);
/* Rejects it and frees it. The answer may be NULL. */
void connreq_reject(struct verbs_connreq *connreq, const void *answer, enum rejection_mark mark);

/* qp.c. -EAGAIN if queue pairs are short, and some are being retired. */
int qp_open(struct verbs_connection *connection);
/* Makes it ready to send, and sets the numbers of reads that were agreed on. */
int qp_connect(struct verbs_connection *connection, struct rdma_conn_param *parameters);
/* Moves it to the error state. Returns for how long its last completions are worth waiting. */
uint64_t qp_stop(struct verbs_connection *connection);
/* Whether a stopped queue pair has given them. */
bool qp_is_drained(struct verbs_connection *connection);
/* Tells the peer that it has ended, and destroys the id, if any. */
void qp_hang_up(struct verbs_connection *connection);
/* Destroys the queue pair and the id, if any, without waiting. */
void qp_close(struct verbs_connection *connection);
/* The same for a drained one, which may linger if destroying it now would wait. */
void qp_close_drained(struct verbs_connection *connection);
/* Destroys those that are due by then. Returns when the next is. */
uint64_t qp_close_lingering(struct verbs_link *link, uint64_t due);

/* queues.c. Gives the link its queues, unless it has them. -ENODEV while the adapter is away. */
int queues_open(struct verbs_link *link);
/* Stops watching their descriptors, which stay readable for ever on a removed adapter. */
void queues_silence(struct verbs_link *link);
/* On a link that has no queue pair. Its frames and results stay. */
void queues_close(struct verbs_link *link);

/* post.c. Posts what waits, as far as the send queue allows. */
void post_waiting(struct verbs_connection *connection);
/* Posts the last work request of a queue pair that is to retire. False if it has no room. */
bool post_retirement(struct verbs_connection *connection);

/* receive.c. The connection is NULL if the packet is to be dropped. */
void receive_complete(struct verbs_link *link, struct verbs_connection *connection,
		      const struct ibv_wc *completion);
/* Posts a buffer again, now or with the next batch. */
void receive_spend(struct verbs_link *link, struct buffer *buffer);
void receive_post_spent(struct verbs_link *link);
void receive_discard(struct verbs_connection *connection);
/* After a queue pair has gone. */
void receive_recover_lost(struct verbs_link *link);

/* settle.c. Notes how far the peer got, on a drained queue pair. */
void settle_record_arrival(struct verbs_connection *connection);

/* retire.c. Whether retiring can help a link that is short of queue pairs. If so, starts it. */
bool retire_for_shortage(struct verbs_link *link);
/* Retires some of this link's queue pairs. */
void retire_some(struct verbs_link *link);
/* The peer has asked for it. */
void retire_agree(struct verbs_connection *connection);
/* The protocol needs the connection, so it must learn that the queue pair has gone. */
COLD void retire_cancel(struct verbs_connection *connection);

/* send.c. Closes the open packet, if any, and posts it. */
void send_seal(struct verbs_connection *connection);

/* transfer.c. The work request with this count has ended, and all before it have succeeded. */
void transfer_complete(struct verbs_connection *connection, uint32_t wr,
		       enum transfer_status status);
/* The queue pair has gone. If a write was in flight, the results wait for the peer's cursor. */
void transfer_break(struct verbs_connection *connection);
/* Gives those their results, from the number of PSNs that the peer's adapter has taken. */
void transfer_settle(struct verbs_connection *connection, uint32_t reach, bool known);
void transfer_discard_results(struct verbs_connection *connection);
