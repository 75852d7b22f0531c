/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * A memory region, and a view through which one thread at a time touches it for peers.
 *
 * A region may have holes, so a view probes each access. To save that system call it remembers a
 * few mappings that it has found whole; for a scalable region, only while it can watch them, and so
 * never a file's, which can be truncated.
 */
#pragma once

#include <errno.h>

#include <rdma/fabric.h>

#include "base/iov.h"
#include "memory/watch.h"

#define REGION_PIECES 4
#define VIEW_EXTENTS 4

struct region {
	uint64_t key;
	uint64_t serial; /* tells it from other regions that have had its key */
	uint64_t base;	 /* the address that peers give for its first byte */
	size_t length;
	uint64_t access;
	bool basic;
	size_t piece_count;
	struct iovec pieces[REGION_PIECES];
	struct counter *counters[2]; /* of reads and of writes */
};

struct extent {
	struct range range;
	bool writable;
	struct watch *watch;
};

struct region_view {
	struct region region;
	uint64_t generation; /* the watch_generation at which the extents were sound */
	struct extent extents[VIEW_EXTENTS];
	unsigned int oldest;
	uint64_t misses;
};

void region_view_open(struct region_view *view, const struct region *region);
void region_view_close(struct region_view *view);
int region_view_reach_slowly(struct region_view *view, uint64_t address, size_t length, bool write,
			     struct iovec *piece);

/* rights are FI_REMOTE_READ and FI_REMOTE_WRITE. Returns 0, -FI_EACCES or -ERANGE. */
static inline int region_check(const struct region *region, uint64_t address, uint64_t length,
			       uint64_t rights)
{
	uint64_t offset = address - region->base;

	if (unlikely(rights & ~region->access))
		return -FI_EACCES;
	if (unlikely(address < region->base || offset > region->length ||
		     length > region->length - offset))
		return -ERANGE;
	return 0;
}

static inline bool extent_covers(const struct extent *extent, uintptr_t start, size_t length,
				 bool write)
{
	return start >= extent->range.start && start < extent->range.end &&
	       length <= extent->range.end - start && (extent->writable || !write);
}

/*
 * The first contiguous piece of a checked range that is not empty, safe to touch. -EFAULT if that
 * has a hole.
 */
static inline int region_view_reach(struct region_view *view, uint64_t address, size_t length,
				    bool write, struct iovec *piece)
{
	const struct region *region = &view->region;
	uintptr_t start = (uintptr_t)region->pieces[0].iov_base + (address - region->base);

	if (likely(region->piece_count == 1 &&
		   view->generation == load_relaxed(&watch_generation) &&
		   extent_covers(&view->extents[0], start, length, write))) {
		*piece = (struct iovec){(void *)start, length};
		return 0;
	}
	return region_view_reach_slowly(view, address, length, write, piece);
}

/* The part of the region's memory that holds a checked address, and the address's place in it. */
const struct iovec *region_piece(const struct region *region, uint64_t address, size_t *offset);
