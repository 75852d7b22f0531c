/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * The protocol, as the api layer sees it. Every call takes the locks that it needs, so each is
 * safe from any thread. Errors are negative FI_E* codes, already logged.
 *
 * A domain holds regions and engines. A station holds a name and listens at it. An engine is one
 * context of an endpoint: it has peers and requests. A worker holds the links and the lock of one
 * engine or of several, and is what a poll drives. An inbox holds posted receives and unexpected
 * messages, for one engine or, as a shared receive context, for several.
 */
#pragma once

#include <sys/uio.h>

#include <rdma/fabric.h>
#include <rdma/fi_rma.h>

#include "base/address.h"
#include "link/remote_memory.h"

#define IOV_LIMIT 4 /* of local, remote, compare and result vectors, and of a region */
#define INJECT_SIZE 4096
#define ATOMIC_SIZE 4096 /* the bytes of one atomic operation's operands */
#define QUEUE_SIZE 1024	 /* the least that each peer accepts without -FI_EAGAIN */
#define CONTEXT_LIMIT 256
#define INTERFACES_MAX (LINK_RAILS_MAX + 4)
#define CONNECTION_DATA_SIZE 96

#define ORDERS_FREE                                                                       \
	(FI_ORDER_SAS | FI_ORDER_ATOMIC_RAR | FI_ORDER_ATOMIC_RAW | FI_ORDER_ATOMIC_WAR | \
	 FI_ORDER_ATOMIC_WAW)
/* These make operations wait for others, so an engine keeps only those that it is asked for. */
#define ORDERS_ON_REQUEST                                                                          \
	(FI_ORDER_RAR | FI_ORDER_RAW | FI_ORDER_WAR | FI_ORDER_WAW | FI_ORDER_SAR | FI_ORDER_SAW | \
	 FI_ORDER_RMA_RAR | FI_ORDER_RMA_RAW | FI_ORDER_RMA_WAR | FI_ORDER_RMA_WAW)

struct address_vector;
struct completion_queue;
struct counter;
struct event_queue;

struct domain;
struct region;
struct station;
struct engine;
struct worker;
struct inbox;
/* Somebody who waits for a passive station's answer. */
struct caller;

/* One IP address of this host. */
struct interface_attributes {
	struct address address;
	uint8_t prefix_length;
	bool rdma;	/* it has a device */
	uint32_t speed; /* of that, in megabits a second */
	char name[112]; /* for messages */
};

/*
 * The first interface is the domain's own. Only if that has RDMA may others follow: up to
 * LINK_RAILS_MAX in all with RDMA, and then those without. FI_WEFT_LINKS is applied here.
 */
int domain_open(const struct interface_attributes *interfaces, size_t count, bool manual_progress,
		struct domain **domain);
/* Before its first endpoint. */
void domain_set_dscp(struct domain *domain, uint8_t dscp);
/* After everything in it. */
void domain_close(struct domain *domain);

struct region_attributes {
	const struct iovec *iov;
	size_t iov_count;
	uint64_t access; /* FI_REMOTE_READ and FI_REMOTE_WRITE count */
	uint64_t key;
	/* Peers address it from its first virtual address, not from 0, and its pages stay put. */
	bool basic;
};

/* -FI_ENOKEY if the key is in use. */
int domain_open_region(struct domain *domain, const struct region_attributes *attributes,
		       struct region **region);
void domain_close_region(struct domain *domain, struct region *region);
/* Drops what is known of the region's pages. */
void domain_refresh_region(struct domain *domain, struct region *region);
/* Counts remote accesses of the kinds in flags: FI_REMOTE_READ, FI_REMOTE_WRITE. */
void domain_count_region(struct domain *domain, struct region *region, uint64_t flags,
			 struct counter *counter);

/* Whether an unfinished operation has it as its own counter. */
bool domain_awaits_counter(struct domain *domain, const struct counter *counter);

struct station_attributes {
	struct address address; /* port 0 takes a free one */
	bool rdma;
	enum fi_ep_type type;
	const void *auth_key; /* without one, FI_WEFT_AUTH_KEY is used */
	size_t auth_key_size;
};

int station_open(const struct station_attributes *attributes, struct station **station);
/*
 * For an FI_EP_MSG endpoint, which needs a name only to be dialled again. The callee is NULL for
 * one that accepts, and has no port while it is unknown. No name is given twice for one callee, so
 * a listener can tell its callers apart.
 */
int station_share(struct domain *domain, const struct station_attributes *attributes,
		  const struct address *callee, struct station **station);
/* Gives the station's name to an engine that has had no peer. */
void station_adopt(struct station *station, struct engine *engine);
/* After its engines. Callers that were handed out stay valid. */
void station_close(struct station *station);
const struct address *station_address(const struct station *station);
/* For fi_setname(), before any engine of the station is enabled. On error nothing has changed. */
int station_move(struct station *station, const struct address *address);
/* Makes the station passive: each caller goes to event_queue_write_connreq(queue, fid, ...). */
void station_listen(struct station *station, struct event_queue *queue, struct fid *fid);
/* Frees the caller. */
void caller_reject(struct caller *caller, const void *data, size_t length);

/* A shared receive context. */
int domain_open_inbox(struct domain *domain, struct inbox **inbox);
/* After its engines. */
void domain_close_inbox(struct domain *domain, struct inbox *inbox);

enum counter_role {
	COUNT_SEND,
	COUNT_RECEIVE,
	COUNT_READ,
	COUNT_WRITE,
	COUNT_REMOTE_READ,
	COUNT_REMOTE_WRITE,
	COUNTER_ROLES,
};

/* Any of these may be NULL. They outlive the engine, or are replaced by another engine_bind(). */
struct bindings {
	struct completion_queue *transmit_queue;
	struct completion_queue *receive_queue;
	struct counter *counters[COUNTER_ROLES];
	struct address_vector *addresses;
	struct event_queue *events; /* for FI_EP_MSG, with the fid that its events name */
	struct fid *fid;
	uint64_t capabilities; /* FI_DIRECTED_RECV, FI_SOURCE and FI_SOURCE_ERR count */
	uint64_t order;
	size_t queue_size; /* QUEUE_SIZE if less */
	size_t min_multi_receive;
};

int engine_open(struct domain *domain, struct station *station, unsigned int context,
		struct engine **engine);
/* The first step of a close, in one go: drops all bindings, and ignores later ones. */
void engine_silence(struct engine *engine);
/* Delivers what was reported complete, within FI_WEFT_LINGER, and reports nothing more. */
void engine_close(struct engine *engine);
/*
 * Discards the receives, or else the other operations, without a report. Their buffers are not
 * touched again. The other direction goes on. Not beside another call that closes the engine.
 */
void engine_abandon(struct engine *engine, bool receives);
void engine_bind(struct engine *engine, const struct bindings *bindings);
/* Replaces the engine's own inbox. Before it is enabled or has had a receive posted. */
void engine_share_inbox(struct engine *engine, struct inbox *inbox);
struct inbox *engine_inbox(struct engine *engine);
struct worker *engine_worker(struct engine *engine);
/* Until then peers that dial are asked to try again. Receives may be posted before. */
void engine_enable(struct engine *engine);
/* After an address has left the bound vector, and before its index is given out again. */
void engine_forget_address(struct engine *engine, size_t index);

/* Returns whether it found work. Yields the processor now and then when there has been none. */
bool worker_progress(struct worker *worker);
/*
 * Before the caller sleeps: hands progress to the service thread, which wakes it by writing to a
 * completion queue or a counter. Holds until this thread's next worker_progress() or
 * worker_awaken(), whatever other threads do.
 */
void worker_doze(struct worker *worker);
void worker_awaken(struct worker *worker);

/* FI_EP_MSG. The outcome goes to the event queue. The peer's fi_addr_t is 0. */
int engine_connect(struct engine *engine, const struct address *to, const void *data,
		   size_t length);
/* Frees the caller, also on error. */
int engine_accept(struct engine *engine, struct caller *caller, const void *data, size_t length);
int engine_shutdown(struct engine *engine);

/* Among an operation's flags: each buffer came with the descriptor of an open basic region. */
#define FLAG_DESCRIBED (1ULL << 61)

/*
 * One operation, whose counts, lengths, types and flags the caller has checked. Nothing that it
 * points to need outlive the call but the buffers, and under FI_INJECT only results.
 *
 * flags are libfabric's: FI_MSG or FI_TAGGED; or FI_RMA or FI_ATOMIC with FI_READ or FI_WRITE (an
 * atomic that fetches reads); FI_COMPLETION if success is to be reported (errors always are); and
 * the operation flags.
 */
struct post {
	uint64_t flags;
	void *context;
	fi_addr_t address;	 /* as the application gave it, with any receive context bits */
	const struct iovec *iov; /* in bytes, also for atomics; none for FI_ATOMIC_READ */
	size_t iov_count;
	size_t length; /* of a transmit: of the message, or of all its remote ranges */
	uint64_t data;
	uint64_t tag;
	uint64_t ignore;
	const struct fi_rma_iov *remote; /* in bytes; the lengths add up to the local ones */
	size_t remote_count;
	const struct iovec *compare;
	size_t compare_count;
	const struct iovec *result;
	size_t result_count;
	enum fi_datatype datatype;
	enum fi_op operation;
	struct counter *counter; /* if not NULL, moves instead of the bound one */
};

/* Sends, writes, reads and atomics. proto/post.h has the inline engine_send_buffer(). */
ssize_t engine_transmit(struct engine *engine, const struct post *post);
/*
 * Receives, with FI_PEEK, FI_CLAIM, FI_DISCARD and FI_MULTI_RECV. message/receive_post.h has the
 * inline inbox_receive_buffer().
 */
ssize_t inbox_receive(struct inbox *inbox, const struct post *post);
/* -FI_ENOENT if no unmatched receive has that context. */
int inbox_cancel(struct inbox *inbox, void *context);
/*
 * Ends the oldest transmit operation with that context, with FI_ECANCELED, if it has not begun or
 * is a rendezvous that no receive has taken. One that is further on goes on, and has that error
 * only if it fails.
 */
void engine_cancel(struct engine *engine, void *context);
