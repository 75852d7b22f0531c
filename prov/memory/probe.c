/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Asks the kernel about this process's pages. */
#include "memory/probe.h"

#include <errno.h>
#include <unistd.h>

#include "base/mman.h"
#include "memory/mapping.h"

#define PAGES_AT_ONCE 1024

bool probe_range(uintptr_t start, size_t length, bool write)
{
	uintptr_t first = align_down(start, (size_t)getpagesize());
	uintptr_t end;
	struct mapping mapping;

	if (__builtin_add_overflow(start, length, &end))
		return false;
	if (!madvise((void *)first, end - first, write ? MADV_POPULATE_WRITE : MADV_POPULATE_READ))
		return true;
	if (errno != EINVAL)
		return false;
	/* Missing rights, a device's memory, or a kernel before 5.14. */
	for (; start < end; start = mapping.range.end)
		if (!mapping_find(start, &mapping) ||
		    !(write ? mapping.writable : mapping.readable))
			return false;
	return true;
}

/* How far the resident pages go from one page boundary towards another. */
static uintptr_t resident_until(uintptr_t from, uintptr_t limit)
{
	size_t page = (size_t)getpagesize();
	unsigned char resident[PAGES_AT_ONCE];
	bool up = from < limit;

	while (from != limit) {
		size_t count = min_size((up ? limit - from : from - limit) / page, PAGES_AT_ONCE);

		if (mincore((void *)(up ? from : from - count * page), count * page, resident))
			break;
		for (size_t i = 0; i < count; i++, from += up ? page : -page)
			if (!(resident[up ? i : count - 1 - i] & 1))
				return from;
	}
	return from;
}

struct range probe_resident(struct range core, struct range bounds)
{
	struct range inner = range_pages(core);
	struct range outer = range_pages(bounds);

	return range_common(bounds, (struct range){resident_until(inner.start, outer.start),
						   resident_until(inner.end, outer.end)});
}
