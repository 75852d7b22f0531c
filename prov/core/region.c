/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Finds the memory behind a region's addresses, and learns which of it is safe to touch. */
#include "core/region.h"

/* Reading the list of mappings costs hundreds of probes, so after the first few it is rare. */
#define MISSES_PER_LESSON 1024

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
	for (size_t i = 0; i < VIEW_EXTENTS; i++)
		if (view->extents[i].watch && watch_is_stale(view->extents[i].watch))
			forget(&view->extents[i]);
}

static void learn(struct region_view *view, const struct iovec *piece, uintptr_t address)
{
	uintptr_t first = (uintptr_t)piece->iov_base;
	struct extent extent = {0};
	struct mapping *mapping = &extent.mapping;
	struct mapping again;

	if (!probe_mapping(address, mapping))
		return;
	mapping->start = max_size(mapping->start, first);
	mapping->end = first + min_size(mapping->end - first, piece->iov_len);

	size_t length = mapping->end - mapping->start;

	if (!view->region.basic) {
		extent.watch = watch_start((void *)mapping->start, length, NULL);
		/* Another thread may have unmapped some of it before the watch began. */
		if (!extent.watch || !probe_mapping(address, &again) ||
		    !mapping_covers(&again, mapping->start, length, mapping->writable)) {
			forget(&extent);
			return;
		}
	}

	/* The fast path looks only at the first, so that takes the newest. */
	view->oldest = view->oldest % (VIEW_EXTENTS - 1) + 1;
	forget(&view->extents[view->oldest]);
	view->extents[view->oldest] = view->extents[0];
	view->extents[0] = extent;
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
		known |= mapping_covers(&view->extents[i].mapping, start, length, write);
	if (!known) {
		if (!probe_range(start, length, write))
			return -EFAULT;
		/* A region that is used once or twice is not worth learning. */
		if (++view->misses >= 4 &&
		    (view->misses < 4 + VIEW_EXTENTS || !(view->misses % MISSES_PER_LESSON)))
			learn(view, whole, start);
	}
	*piece = (struct iovec){(void *)start, length};
	return 0;
}
