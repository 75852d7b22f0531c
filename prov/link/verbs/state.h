/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* A verbs link and its connections, as the link's own files see them. docs/verbs.md explains. */
#pragma once

#include <rdma/rdma_cma.h>

#include "base/pool.h"
#include "link/verbs/device.h"

/* Packets that a peer may have sent and not yet seen consumed. */
#define CREDITS 32
_Static_assert(CREDITS == TRACE_UNACKNOWLEDGED_MAX, "traces are checked against the credits");
/* With INLINE_MAX, as many requests as mlx5 fits into 16 KiB, which it pins for each peer. */
#define SEND_QUEUE_DEPTH 36
#define SIGNAL_INTERVAL 8
/* Entries of the completion queue that each connection owns: enough to hold a signalled request. */
#define OWN_COMPLETIONS (SIGNAL_INTERVAL + 4)
#define SHARED_COMPLETIONS 512
#define RECEIVE_BUFFERS_MAX 256
/* With it, a send fills four of mlx5's 64-byte blocks. */
#define INLINE_MAX 220

/* On the wire, little-endian. Each frame follows its length, which takes 16 bits. */
struct packet_header {
	uint16_t number;
	uint16_t consumed; /* the number of the next packet that the sender will consume */
};

#define FRAME_PREFIX sizeof(uint16_t)
#define BUFFER_SIZE (LINK_FRAME_MAX + CACHE_LINE)

/* A packet, or the bytes of a small transfer: in a pinned buffer, or unpinned to be sent inline. */
struct buffer {
	struct buffer *next;
	uint8_t *bytes;
	uint32_t length;
	uint32_t key;
	bool pinned;
	/* Of receive buffers. */
	bool posted;
	uint16_t index;
	uint64_t turn; /* counts postings */
	struct verbs_connection *from;
};

struct transfer_work {
	struct transfer_work *next;
	struct verbs_connection *connection;
	struct transfer transfer;
	uint16_t after; /* the number of the first packet that comes behind it */
	struct pin *pin;
	struct buffer *buffer;
	enum transfer_status status;
};

enum connection_state {
	CONNECTION_IDLE,
	CONNECTION_DIALLING,
	CONNECTION_ACCEPTED,
	CONNECTION_ENDING, /* waits for the fate of its writes, then loses its queue pair */
	CONNECTION_ENDED,  /* waits until its frames and results have been taken */
};

struct verbs_connection {
	struct connection base;
	struct verbs_link *link;
	struct ibv_qp *qp;
	bool sending; /* accepted, established and resumed */
	bool credit_due;
	bool signal_due;
	bool read_alone; /* nothing may be posted until the present read completes */
	bool fence_due;	 /* the next write must wait for the reads before it */

	/* Packet numbers, in the order in which a packet passes them. */
	uint16_t next_number;
	uint16_t next_to_post;
	uint16_t next_to_arrive;
	uint16_t peer_consumed;
	/* The same for the other direction. */
	uint16_t expected;
	uint16_t consumed;
	uint16_t advertised;

	/* Work requests on the present queue pair. */
	uint16_t wrs_posted;
	uint16_t wrs_finished;
	uint16_t unsignalled; /* since the last signalled one */
	uint16_t signals_pending;

	/* Packets that are not known to have arrived. The last may be open to more frames. */
	struct buffer *oldest;
	struct buffer *unposted;
	struct buffer *newest;
	struct buffer *open;
	unsigned int pinned_buffers;

	bool promised_more; /* by the last frame */
	unsigned int burst; /* packets sent since the link's last push */
	uint64_t burst_epoch;
	uint64_t burst_time;
	struct list holding;

	struct transfer_work *oldest_transfer;
	struct transfer_work *unposted_transfer;
	struct transfer_work *newest_transfer;
	unsigned int transfers;
	unsigned int untaken; /* packets and results that wait for the protocol */
	struct trace_subject subject;

	enum connection_state state;
	bool established;
	bool resumed;
	bool closing;
	bool qp_failed;
	bool refused;		/* the peer refused a transfer, and ran nothing behind it */
	atomic_bool alarmed;	/* by an asynchronous event, which any link's thread may read */
	atomic_bool last_taken; /* the queue pair will take no more receive buffers */
	int error;
	uint64_t end_by;
	struct rdma_cm_id *id;
	struct list ending;
	uint8_t words[LINK_CONNREQ_SIZE];
};

struct verbs_link {
	struct link base; /* its descriptor is an epoll set */
	struct ibv_cq *cq;
	struct ibv_srq *srq;
	struct verbs_connection *recent; /* whose completion came last */
	uint32_t recent_number;
	struct hash qps; /* from a queue pair's number to its connection */
	uint64_t epoch;	 /* counts pushes */
	struct list holding;
	unsigned int inline_size;
	bool inline_settled;
	unsigned int shared_completions; /* that are free */
	struct pool inline_buffers;
	struct buffer *free_buffers;
	unsigned int free_count;
	unsigned int send_count;

	/* Packets that have arrived, and the place of the first one's next frame. */
	struct buffer *arrived;
	struct buffer **arrived_end;
	size_t offset;
	struct buffer *spent; /* to be posted again */
	unsigned int spent_count;
	unsigned int receive_count;
	unsigned int receive_max;
	uint64_t turns_posted;
	uint64_t latest_turn; /* of any buffer that has come back */
	uint64_t next_growth; /* a turn */
	uint64_t suspect_turn;
	uint64_t suspect_time;
	struct buffer *receive_buffers[RECEIVE_BUFFERS_MAX];

	struct transfer_work *results;
	struct transfer_work **results_end;
	struct pool transfer_works;

	struct verbs_device *device;
	struct trace_subject subject;
	struct slab *slabs;
	size_t cq_max; /* the entries that the completion queue can grow to */
	struct ibv_comp_channel *completion_channel;
	struct rdma_event_channel *channel;

	int timer;
	struct list ending;
	struct list node; /* in the device's list */
	atomic_bool alarmed;
	atomic_bool failed;
};

struct verbs_connreq {
	struct link_connreq base;
	struct verbs_listener *listener;
	struct rdma_cm_id *id;
};

/* Follows the answer in a rejection, which the kernel also sends by itself, filled with zeros. */
#define REJECTION_MARK 'w'

/* A send request's id. A receive's is the index of its buffer, so that it has none of the flags. */
#define WR_NUMBER_SHIFT 16 /* below it requests_posted, above it next_to_post */
#define WR_SEND (UINT64_C(1) << 32)
#define WR_SIGNALLED (UINT64_C(1) << 33)
#define WR_TRANSFER (UINT64_C(1) << 34)

static inline struct verbs_link *link_of(struct link *link)
{
	return container_of(link, struct verbs_link, base);
}

static inline struct verbs_connection *connection_of(struct connection *connection)
{
	return container_of(connection, struct verbs_connection, base);
}

/* Counts modulo 65,536. */
static inline unsigned int distance(uint16_t from, uint16_t to)
{
	return (uint16_t)(to - from);
}

static inline unsigned int wrs_outstanding(const struct verbs_connection *connection)
{
	return distance(connection->wrs_finished, connection->wrs_posted);
}

/* buffer.c. Pins the least that works. */
int buffers_open(struct verbs_link *link);
void buffers_close(struct verbs_link *link);
/* Adds receive buffers, to the spent ones, if the peers could fill more and there is room. */
void buffers_grow_receives(struct verbs_link *link);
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

/* cq.c. Returns the number of completions that it has handled. */
int cq_reap(struct verbs_link *link);
/* Takes note that the requests up to this count have left the send queue. */
void cq_finish_wrs(struct verbs_connection *connection, uint16_t finished);
/* Frees the packets before this number. */
void cq_finish_packets(struct verbs_connection *connection, uint16_t number);

/* connection.c. Starts to end an accepted connection. */
void connection_end(struct verbs_connection *connection, int error);
/* The same, when the queue pair will complete nothing more. */
void connection_fail(struct verbs_connection *connection, int error);
/* The peer's queue pair is ready to receive. */
void connection_establish(struct verbs_connection *connection);

/* dial.c. Returns whether the connection manager's event gives one for the protocol. */
bool dial_handle_event(struct rdma_cm_event *received, struct link_event *event);

/* event.c. Makes the descriptor readable. */
void events_wake(struct verbs_link *link);
/* Ends every connection of the link, for good. Safe from any thread, as is events_wake(). */
void events_fail(struct verbs_link *link);
void events_fail_device(struct verbs_device *device);
/* Passes the device's asynchronous events on to the links that they concern. */
void events_read_device(struct verbs_device *device);

/* listener.c. Frees the connreq, but not its id. */
void connreq_free(struct verbs_connreq *connreq);

/* qp.c */
int qp_open(struct verbs_connection *connection);
/* Makes it ready to send, and sets the numbers of reads that were agreed on. */
int qp_connect(struct verbs_connection *connection, struct rdma_conn_param *parameters);
/* Destroys the queue pair and the id, if any, and gives every transfer its result. */
void qp_close(struct verbs_connection *connection);

/* post.c. Posts what waits, as far as the send queue allows. */
void post_waiting(struct verbs_connection *connection);

/* receive.c. The connection is NULL if the packet is to be dropped. */
void receive_complete(struct verbs_link *link, struct verbs_connection *connection,
		      const struct ibv_wc *completion);
void receive_post_spent(struct verbs_link *link);
void receive_discard(struct verbs_connection *connection);
/* After a queue pair has gone. */
void receive_recover_lost(struct verbs_link *link);

/* send.c. Closes the open packet, if any, and posts it. */
void send_seal(struct verbs_connection *connection);

/* transfer.c. Gives the oldest transfer its result. */
void transfer_finish(struct verbs_connection *connection, enum ibv_wc_status status);
void transfer_discard_results(struct verbs_connection *connection);
