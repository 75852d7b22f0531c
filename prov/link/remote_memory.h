/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* The part of link.h by which a link reaches a peer's memory without frames. */
#pragma once

#include "base/compiler.h"

struct connection;
struct link;
struct link_device;
struct link_rdma;

/* The most adapters that a domain uses. */
#define LINK_RAILS_MAX 8

enum link_reach {
	REACH_NONE,
	REACH_RDMA, /* by transfers to registered memory, which the peer's processor never sees */
	REACH_COPY, /* by a system call, to any address */
};

/*
 * Registered memory. The first member of the link's own structure.
 *
 * Adapters give rkeys out again, mlx5 at once. So exposed memory is known to the adapter not by its
 * virtual address but by that plus a tag, which an access with an outdated rkey does not have.
 */
struct link_mr {
	const struct link_rdma *rdma;
	bool lent;    /* its rkeys are not the registration's own, and end at release() */
	uint16_t tag; /* 0 unless it is exposed */
	_Atomic uint32_t rkeys[LINK_RAILS_MAX]; /* by rail; 0 where it is not pinned */
};

#define LINK_TAG_BITS 15
#define LINK_TAG_SHIFT 48

/* The address by which the adapter knows a byte. */
static inline uint64_t link_address(uint16_t tag, uintptr_t address)
{
	return address + ((uint64_t)tag << LINK_TAG_SHIFT);
}

enum expose_flag {
	EXPOSE_READ = 1,
	EXPOSE_WRITE = 2,
	/* For longer than one access, and so only within a share of the memlock limit. */
	EXPOSE_LASTING = 4,
	/*
	 * The pages stay put until withdraw(), so local buffers among them need no other
	 * registration. Succeeds even if nothing can be pinned: the tag is then 0.
	 */
	EXPOSE_FIXED = 8,
	EXPOSE_FOR_SENDS = 16, /* with EXPOSE_FIXED and no other right: acquire() will want it */
};

/* Up to here, a copy of a local buffer costs less than finding a registration. */
#define LINK_COPIED_MAX (8 * KIB)

struct transfer {
	bool write;
	bool described; /* the application says that an open region with EXPOSE_FIXED has "local" */
	bool flush;	/* a read of the beacon, which is never refused */
	bool more; /* another transfer or a push() follows soon, so this one may wait for that */
	uint32_t rkey;
	void *local;
	size_t length; /* not 0 */
	uint64_t remote;
	void *token;
};

enum transfer_status {
	TRANSFER_DONE,
	TRANSFER_REFUSED, /* the peer's adapter refused the rkey or the range */
	TRANSFER_NOT_RUN, /* safe to repeat: any other read, or a write known not to have run */
	TRANSFER_UNKNOWN, /* a write that was in flight to an adapter that is gone */
};

struct transfer_result {
	void *token;
	size_t length; /* how many bytes, from the first on, are known to have moved */
	enum transfer_status status;
};

struct link_rdma {
	/*
	 * Starts an RDMA read or write of a prefix of the transfer, behind all frames committed so
	 * far. Returns the prefix's length, or 0 as reserve() returns NULL.
	 *
	 * Each start has one result, in order within a connection. Any status but TRANSFER_DONE
	 * means that the connection is breaking or has broken: no later transfer that has started
	 * has run, unless its status says so, and no other starts on it.
	 */
	size_t (*transfer)(struct connection *connection, const struct transfer *transfer);
	/* One that poll() found. */
	bool (*next_result)(struct link *link, struct transfer_result *result);

	/* The rest is safe from any thread, under any lock. */

	/*
	 * With this rkey any peer may read watch_beacon() at address 0, to flush its earlier
	 * writes. 0 if that cannot be registered.
	 */
	uint32_t (*beacon_rkey)(struct link_device *device);
	/* The most that is worth pinning at once: a power of two, at most 64 MiB. */
	size_t (*window_size)(void);
	/*
	 * Pins a prefix of a local buffer, through the cache, for peers to read at its
	 * link_address(). Sets length to the prefix's. NULL if there is no room, or it cannot be
	 * pinned.
	 */
	struct link_mr *(*acquire)(struct link_device *device, const void *address, size_t *length,
				   bool described);
	/* When this returns, a peer cannot use rkeys that were lent. */
	void (*release)(struct link_mr *mr);
	/* Does the slow part of the acquire() that is to follow, if that can be cached. May be
	 * NULL. */
	void (*anticipate)(struct link_device *device, const void *address, size_t length,
			   bool described);
	/* Has what acquire() or expose() gave pinned on this device too. False if it cannot be. */
	bool (*extend)(struct link_mr *mr, struct link_device *device);
	/* Pins exactly this range with exactly these rights, never from the cache; or NULL. */
	struct link_mr *(*expose)(struct link_device *device, void *address, size_t length,
				  unsigned int flags);
	/* When this returns, no peer can touch the memory. */
	void (*withdraw)(struct link_mr *mr);
};

/* What a peer's copy must pass on its way to or from this process. Closing shuts both. */
enum link_gate {
	GATE_BUFFERS,
	GATE_REGIONS,
};

struct link_copy {
	/*
	 * -EFAULT is for a bad buffer on either side. After any other error the connection has
	 * REACH_NONE.
	 */
	int (*read)(struct connection *connection, void *local, uint64_t remote, size_t length);
	int (*write)(struct connection *connection, void *local, uint64_t remote, size_t length);
	/* A copy that exactly one side will make: whichever first calls claim() with the ticket. */
	uint32_t (*issue_ticket)(struct connection *connection);
	bool (*claim)(struct connection *connection, uint32_t ticket, bool own);
	/* Between these two, the peer may copy without a ticket. False if it may not. */
	bool (*open_loan)(struct connection *connection);
	void (*close_loan)(struct connection *connection);
	/* A read() or write() that fails with -EFAULT if the peer has shut that gate. */
	int (*pass)(struct connection *connection, enum link_gate gate, bool write, void *local,
		    uint64_t remote, size_t length);
	/* After a ticket. When the first returns, no copy is beyond GATE_REGIONS. */
	void (*shut_regions)(struct connection *connection);
	void (*reopen_regions)(struct connection *connection);
};
