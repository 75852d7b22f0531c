/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* A verbs link and its connections, as the link's own files see them. docs/verbs.md explains. */
#pragma once

#include <endian.h>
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
#define RECEIVE_BUFFERS_MAX 4095
#define POST_BATCH 16
#define DIALS_MAX 64
/* With it, a send fills four of mlx5's 64-byte blocks. */
#define INLINE_MAX 220

/* On the wire, little-endian. Each frame follows its length, which takes 16 bits. */
struct packet_header {
	uint16_t number;
	uint16_t consumed; /* the number of the next packet that the sender will consume */
};

/* An empty send returns credits in the low half of its immediate data. */
#define IMMEDIATE_RETIRE (1U << 16) /* the sender gives this queue pair up, and sends no more */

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
	uint32_t index;
	uint64_t turn; /* counts postings */
	struct verbs_connection *from;
	/* Without an SRQ: whose queue pair it belongs to, and that one's next buffer. */
	struct verbs_connection *owner;
	struct buffer *sibling;
};

struct transfer_work {
	struct transfer_work *next;
	struct verbs_connection *connection;
	struct transfer transfer;
	uint16_t after; /* the number of the first packet that comes behind it */
	enum transfer_status status;
	uint32_t wr;  /* wrs_posted, with it */
	uint32_t psn; /* psns_posted(), without it */
	struct pin *pin;
	struct buffer *buffer;
};

/* docs/verbs.md draws them. The link keeps a list for most. */
enum connection_state {
	CONNECTION_NEW,
	CONNECTION_QUEUED, /* its dial waits for its turn, or for a queue pair */
	CONNECTION_DIALLING,
	CONNECTION_ANSWERED, /* accepted here, and waits for the dialler's last word */
	CONNECTION_OPEN,
	CONNECTION_ENDING,   /* waits for the answers to its work requests */
	CONNECTION_DRAINING, /* its queue pair is in the error state, and may still complete */
	CONNECTION_ENDED,    /* waits until its frames and results have been taken */
	CONNECTION_RETIRED,  /* has no queue pair, which the protocol learns when it needs one */
	CONNECTION_OVER,     /* the protocol knows, and can only settle it */
};

struct verbs_connection {
	struct connection base;
	struct verbs_link *link;
	struct ibv_qp *qp;
	bool sending; /* it is open */
	bool credit_due;
	bool signal_due;
	bool reading;	/* on Soft-RoCE: only reads may be posted until the present ones complete */
	bool fence_due; /* the next write must wait for the reads before it */

	/* Packet numbers, in the order in which a packet passes them. */
	uint16_t next_number;
	uint16_t next_to_post;
	uint16_t next_to_arrive;
	uint16_t peer_consumed;
	/* The same for the other direction. */
	uint16_t expected;
	uint16_t consumed;
	uint16_t advertised;

	/* Work requests. */
	uint32_t wrs_posted;
	uint32_t wrs_finished;
	uint32_t extra_psns; /* beyond the one that each takes */
	uint8_t mtu_shift;
	uint16_t unsignalled; /* since the last signalled one */
	uint16_t signals_pending;

	/* Packets that are not known to have arrived. The last may be open to more frames. */
	struct buffer *oldest;
	struct buffer *unposted;
	struct buffer *newest;
	struct buffer *open;
	unsigned int pinned_buffers;

	bool promised_more; /* by the last frame */
	unsigned int burst; /* frames since the link's last push, or the last pause */
	uint64_t burst_epoch;
	uint64_t burst_time;
	uint16_t burst_expected;
	uint64_t burst_ends; /* a bit for each length, modulo 64, after which a push came late */
	unsigned int bursts_held;
	unsigned int long_bursts;
	bool streaming;		/* this burst is taken for the next of a stream */
	uint64_t pushes_before; /* between the last burst and this one */
	uint64_t usual_gap;	/* between bursts */
	struct list holding;	/* while a packet or a transfer waits for a push */

	struct transfer_work *oldest_transfer;
	struct transfer_work *unposted_transfer;
	struct transfer_work *newest_transfer;
	unsigned int transfers;
	unsigned int transfers_held;
	unsigned int untaken; /* packets and results that wait for the protocol */
	struct trace_subject subject;
	uint32_t serial; /* in the process, for traces */

	/* What settling needs. */
	struct transfer_work *in_doubt;
	uint32_t first_rq_psn;
	uint32_t unarrived_offset; /* in the oldest packet */
	uint64_t arrival;	   /* the cursor's upper part */

	enum connection_state state;
	struct list node;
	uint64_t since; /* when it entered the state */
	bool established;
	bool closing; /* the protocol has let go of it */
	bool deaf;    /* its packets are dropped */
	bool qp_failed;
	bool refused;	     /* the peer refused a transfer, and ran nothing behind it */
	bool retiring;	     /* it ends by agreement, and the protocol has not asked for it since */
	bool awaits_peer;    /* this side asked to retire, and the peer is to disconnect */
	bool retirement_due; /* and that request waits for room */
	bool peer_ended;     /* so its silence says nothing of the path */
	bool hurried;	     /* its end waits for no answer */
	bool cut_transfers;  /* some did not finish */
	uint32_t traffic;    /* as the last search for idle connections found it */
	atomic_bool alarmed; /* by an asynchronous event, which any link's thread may read */
	atomic_bool last_taken; /* the queue pair will take no more receive buffers */
	int error;
	uint64_t drain_limit;
	struct buffer *receives; /* without an SRQ */
	struct rdma_cm_id *id;
	struct address from;
	struct address to;
	uint8_t words[LINK_CONNREQ_SIZE];
};

struct verbs_link {
	struct link base; /* its descriptor is an epoll set */
	struct ibv_cq *cq;
	struct ibv_srq *srq;		 /* NULL if the adapter has none */
	struct verbs_connection *recent; /* whose completion came last */
	uint32_t recent_number;
	struct hash qps;  /* from a queue pair's number to its connection */
	uint64_t epoch;	  /* counts pushes */
	uintptr_t pusher; /* the last one's thread */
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
	unsigned int spent_max;
	unsigned int receive_count;
	unsigned int receive_max;
	uint64_t turns_posted;
	uint64_t latest_turn; /* of any buffer that has come back */
	uint64_t next_growth; /* a turn */
	uint64_t suspect_turn;
	uint64_t suspect_time;
	struct buffer **receive_buffers;
	struct buffer *spare; /* without an SRQ: those that no queue pair has */
	unsigned int spare_count;

	struct transfer_work *results;
	struct transfer_work **results_end;
	struct pool transfer_works;

	struct verbs_device *device;
	struct trace_subject subject;
	struct slab *slabs;
	size_t cq_max;	      /* the entries that the completion queue can grow to */
	bool has_queues;      /* and so holds its device */
	uint32_t serial;      /* of those queues, in the process, for traces */
	bool shares_receives; /* it has an SRQ whenever it has queues */
	struct ibv_comp_channel *completion_channel;
	struct rdma_event_channel *channel;

	int timer;
	/* Connections by their state, each list in the order of their entry. */
	struct list queued;
	struct list dialling;
	struct list answered;
	struct list open;
	struct parked_id *parked; /* of connections that ended while the port was down */
	struct list ending;	  /* also draining and ended */
	unsigned int dials_max;
	uint64_t next_dial;   /* while queue pairs are short */
	uint64_t answered_at; /* when a dial last got an answer */
	uint64_t next_retirement;

	struct list node; /* in the device's list */
	atomic_bool woken;
	atomic_bool alarmed;
	atomic_bool pressed; /* another link of the device is short of queue pairs */
	atomic_bool failed;  /* until it has given its queues up */
};

struct verbs_connreq {
	struct link_connreq base;
	struct verbs_listener *listener;
	struct rdma_cm_id *id;
	struct list node;
};

/* Follows the answer in a rejection, which the kernel also sends by itself, filled with zeros. */
enum rejection_mark {
	REJECTION_SILENT = 0,
	REJECTION_WORDED = 'w', /* by the protocol */
	REJECTION_BUSY = 'b',	/* for want of a queue pair, for now */
};

/* A send request's id. A receive's is the index of its buffer, so that it has none of the flags. */
#define WR_NUMBER_SHIFT 32 /* below it wrs_posted, above it next_to_post */
#define WR_SEND (UINT64_C(1) << 48)
#define WR_SIGNALLED (UINT64_C(1) << 49)
#define WR_TRANSFER (UINT64_C(1) << 50)

#define PSN_MASK 0xffffffU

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
	return connection->wrs_posted - connection->wrs_finished;
}

/* A work request takes a packet sequence number for each MTU of its bytes, and at least one. */
static inline uint32_t psns_posted(const struct verbs_connection *connection)
{
	return connection->wrs_posted + connection->extra_psns;
}

static inline size_t frame_length(const struct buffer *packet, size_t offset)
{
	uint16_t prefix;

	memcpy(&prefix, packet->bytes + offset, sizeof(prefix));
	return le16toh(prefix);
}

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

/* cq.c. Returns the number of completions that it has handled. */
int cq_reap(struct verbs_link *link);
/* Handles all that is there at the start. */
void cq_reap_all(struct verbs_link *link);
/* Takes note that the requests up to this count have left the send queue. */
void cq_finish_wrs(struct verbs_connection *connection, uint32_t finished);
/* Frees the packets before this number. */
void cq_finish_packets(struct verbs_connection *connection, uint16_t number);

/* connection.c */
void connection_enter(struct verbs_connection *connection, enum connection_state state);
/* Frees one that has been closed, with its queue pair if it still has that. */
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

/* hang_up.c. Tells the peer that the connection has ended, and lets go of its id, if any. */
void hang_up(struct verbs_connection *connection);
/* Does that for those that had to wait for the port, if it is back. If not, lowers "next". */
void hang_up_parked(struct verbs_link *link, uint64_t *next);
void hang_up_all(struct verbs_link *link);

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
/* Destroys the queue pair and the id, if any, without waiting. */
void qp_close(struct verbs_connection *connection);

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
void transfer_settle(struct verbs_connection *connection, uint32_t psns, bool known);
void transfer_discard_results(struct verbs_connection *connection);
