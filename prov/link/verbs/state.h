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
#define TRANSFERS_MAX 64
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

/* A write of 8 to this many bytes keeps them with its other state. */
#define TINY_WRITE_MAX 16

struct transfer_work {
	struct transfer_work *next;
	struct verbs_connection *connection;
	struct transfer transfer;
	uint16_t after; /* the number of the first packet that comes behind it */
	enum transfer_status status;
	uint32_t wr;	/* wrs_posted, with it */
	uint32_t start; /* psns_posted() or writes_announced, without it */
	struct ibv_sge piece;
	unsigned int send_flags;
	/* Where its bytes are: at most one of the first two. */
	struct pin *pin;
	struct buffer *buffer;
	uint8_t tiny[TINY_WRITE_MAX];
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
	bool nudge_due;
	bool reading;	/* on Soft-RoCE: only reads may be posted until the present ones complete */
	bool fence_due; /* the next write must wait for the reads before it */
	bool announces; /* its writes, to a peer whose adapter does not report PSNs */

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
	uint32_t writes_announced;
	uint8_t mtu_shift;
	uint16_t unsignalled_max;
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
	bool in_step;			  /* this burst has begun as the next of a stream would */
	unsigned int frames_before_pause; /* since the last push */
	uint64_t usual_gap;		  /* between bursts */
	struct list holding;		  /* while a packet or a transfer waits for a push */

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
	uint32_t reach;		   /* of the peer's writes: PSNs, or announced writes */
	bool reach_unknown;

	enum connection_state state;
	struct list node;
	uint64_t since; /* when it entered the state, or was last seen joining */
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
	uint64_t drain_limit; /* and then that of its lingering */
	struct list lingering;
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
	unsigned int tiny_writes_max;	 /* for each connection; 0 if they would not be inline */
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
	bool armed; /* for any completion; else only a nudge or a failure gives an event */
	struct rdma_event_channel *channel;

	int timer;
	/* Connections by their state, each list in the order of their entry. */
	struct list queued;
	struct list dialling;
	struct list answered;
	struct list open;
	struct list ending;    /* also draining and ended */
	struct list lingering; /* in any later state: their drained queue pairs have yet to go */
	unsigned int dials_max;
	uint64_t next_dial;  /* while queue pairs are short */
	uint64_t excused_at; /* when a dial last got an answer, or found no queue pair */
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
	bool counts_writes;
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

/* Of the link's shared entries in the completion queue. */
static inline unsigned int shared_in_use(const struct verbs_connection *connection)
{
	return max_size(wrs_outstanding(connection), OWN_COMPLETIONS) - OWN_COMPLETIONS;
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
