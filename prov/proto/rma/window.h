/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * An open region, and its windows: the parts of it that are pinned for peers. A domain's engines
 * share them. Safe from any thread, under any lock but the region's own.
 */
#pragma once

#include "core/region.h"
#include "proto/state/rma.h"

struct peer;

struct window {
	struct range_node node; /* among the region's addresses */
	struct open_region *region;
	uintptr_t memory;
	uint32_t terms;
	struct watch *watch;

	/* Under the region's mutex. */
	struct link_mr *mr; /* NULL once it has been ended */
	unsigned int users;
	bool listed;
};

struct open_region {
	struct region region;	    /* its counters are under the domain's rma.mutex */
	struct list exposures;	    /* likewise */
	struct link_device *device; /* the domain's first rail; NULL if it has no RDMA */

	pthread_mutex_t mutex;	   /* guards the rest, and comes after the domain's rma.mutex */
	struct range_tree windows; /* those that any peer may be granted */
	struct window *fixed[REGION_PIECES]; /* of a basic region */
	uint32_t key_terms;		     /* 0 unless its key holds a working rkey */
};

/* Pins each piece of a basic region whole, as far as that can be done. */
void windows_fix(struct open_region *region);
/* Ends all standing windows at once, whoever holds them, and with them any rkey in the key. */
void windows_end(struct open_region *region);
/* Ends them, and pins a basic region anew. */
void windows_renew(struct open_region *region);
/* Puts the rkey into a new basic region's key, if one window is all of it. False if not. */
bool windows_make_key(struct open_region *region, uint32_t notices, uint64_t *key);
/* Whether its key holds a working rkey, without all of these terms. */
bool windows_key_lacks(struct open_region *region, uint32_t terms);

/* These three take a checked range that is not empty, and give a window on its start or NULL. */

/* One that exists. */
struct window *window_find(struct open_region *region, uint64_t address);
/* One that can stand for as long as the region is open, or tell when it cannot. */
struct window *window_open(struct open_region *region, struct link_device *device, uint64_t address,
			   uint64_t length);
/* One for a single access, on any memory. */
struct window *window_lease(struct open_region *region, struct link_device *device,
			    uint64_t address, uint64_t length, uint32_t right);
/* The last user's call unpins it. */
void window_release(struct window *window);

/* For that peer's rails, and an access of that length. False if it has been ended. */
bool window_describe(struct window *window, struct peer *peer, uint64_t length,
		     struct wire_window *description);
/* The region's addresses whose pages had been replaced under it by the last watch_settle(). */
struct range window_changes(const struct window *window);
