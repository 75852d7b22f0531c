/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Finds the memory behind a region's addresses, and learns which of it is safe to touch. */
#include "core/region.h"

#include "memory/mapping.h"
#include "memory/probe.h"

/* A region that is used only a few times is not worth learning. */
#define MISSES_AT_FIRST 16
/* Where no mapping can be kept, or the kernel is slow to name one, look-ups are rare. */
#define MISSES_PER_LOOKUP 1024

void region_view_open(struct region_view *view, const struct region *region)
{
	*view = (struct region_view){.region = *region};
}

static void forget(struct extent *extent)
{
	watch_stop(extent->watch);
	*extent = (struct extent){0};
}

void region_view_close(struct region_view *view)
{
	for (size_t i = 0; i < VIEW_EXTENTS; i++)
		forget(&view->extents[i]);
}

const struct iovec *region_piece(const struct region *region, uint64_t address, size_t *offset)
{
	const struct iovec *piece = region->pieces;

	for (*offset = address - region->base; *offset >= piece->iov_len; piece++)
		*offset -= piece->iov_len;
	return piece;
}

static void forget_stale(struct region_view *view)
{
	uint64_t generation = atomic_load(&watch_generation);

	if (generation == view->generation)
		return;
	view->generation = generation;
	for (size_t i = 0; i < VIEW_EXTENTS; i++) {
		if (view->extents[i].watch && watch_is_stale(view->extents[i].watch)) {
			forget(&view->extents[i]);
			view->misses = 0;
		}
	}
}

/* Another thread may have unmapped some of it before the watch began. */
static bool start_watching(struct extent *extent)
{
	extent->watch = watch_start(extent->range, WATCH_PRESENCE);
	if (extent->watch && !watch_is_stale(extent->watch))
		return true;
	forget(extent);
	return false;
}

static void learn(struct region_view *view, const struct iovec *piece, uintptr_t address)
{
	struct mapping mapping;

	if (!mapping_find(address, &mapping) || !mapping.readable)
		return;

	struct extent extent = {
		range_common(mapping.range, range_of(piece->iov_base, piece->iov_len)),
		mapping.writable, NULL};

	if (!view->region.basic && (mapping.kind == MAPPING_FILE || !start_watching(&extent)))
		return;

	/* The fast path looks only at the first, so that takes the newest. */
	view->oldest = view->oldest % (VIEW_EXTENTS - 1) + 1;
	forget(&view->extents[view->oldest]);
	view->extents[view->oldest] = view->extents[0];
	view->extents[0] = extent;
}

static bool is_lookup_due(uint64_t misses)
{
	return !(misses % MISSES_PER_LOOKUP) ||
	       (misses - MISSES_AT_FIRST < VIEW_EXTENTS && mapping_find_is_quick());
}

int region_view_reach_slowly(struct region_view *view, uint64_t address, size_t length, bool write,
			     struct iovec *piece)
{
	size_t offset;
	const struct iovec *whole = region_piece(&view->region, address, &offset);
	uintptr_t start = (uintptr_t)whole->iov_base + offset;
	bool known = false;

	length = min_size(length, whole->iov_len - offset);
	forget_stale(view);
	for (size_t i = 0; i < VIEW_EXTENTS; i++)
		known |= extent_covers(&view->extents[i], start, length, write);
	if (!known) {
		if (!probe_range(start, length, write))
			return -EFAULT;
		if (is_lookup_due(++view->misses))
			learn(view, whole, start);
	}
	*piece = (struct iovec){(void *)start, length};
	return 0;
}
