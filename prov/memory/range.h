/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Ranges of addresses, and trees that find the ones that overlap another in logarithmic time. */
#pragma once

#include "base/compiler.h"

/* Empty unless start < end. */
struct range {
	uintptr_t start;
	uintptr_t end;
};

/* Lies inside its item. Ranges in one tree may overlap. */
struct range_node {
	struct range range;
	uintptr_t reach; /* the highest end at or below this node */
	struct range_node *parent;
	struct range_node *children[2];
};

/* All zeros is an empty tree. It may be copied, since no node points to it. */
struct range_tree {
	struct range_node *root;
};

#define RANGE_ALL ((struct range){0, UINTPTR_MAX})

/* Declares node: each that overlaps the range, by their start. The body may remove that one. */
#define range_for_each(tree, node, wanted)                                      \
	for (struct range_node *node = range_first(tree, wanted), *node##_next; \
	     node && (node##_next = range_next(node, wanted), true); node = node##_next)

static inline struct range range_of(const void *address, size_t length)
{
	return (struct range){(uintptr_t)address, (uintptr_t)address + length};
}

static inline bool range_is_empty(struct range range)
{
	return range.start >= range.end;
}

static inline size_t range_length(struct range range)
{
	return range.end - range.start;
}

static inline struct range range_common(struct range a, struct range b)
{
	return (struct range){max_size(a.start, b.start), min_size(a.end, b.end)};
}

static inline bool range_overlaps(struct range a, struct range b)
{
	return !range_is_empty(range_common(a, b));
}

static inline bool range_covers(struct range outer, struct range inner)
{
	return outer.start <= inner.start && inner.end <= outer.end;
}

/* The least range that covers both. */
static inline struct range range_hull(struct range a, struct range b)
{
	if (range_is_empty(a) || range_is_empty(b))
		return range_is_empty(a) ? b : a;
	return (struct range){min_size(a.start, b.start), max_size(a.end, b.end)};
}

/* What is left of "range" around "core" once "other" is taken out. The core stays whole. */
static inline struct range range_avoid(struct range range, struct range core, struct range other)
{
	if (other.start < core.start)
		range.start = max_size(range.start, min_size(other.end, core.start));
	if (other.end > core.end)
		range.end = min_size(range.end, max_size(other.start, core.end));
	return range;
}

/* The whole pages that hold it. */
struct range range_pages(struct range range);

/* The node's range is set, and stays as it is while the node is in the tree. */
void range_insert(struct range_tree *tree, struct range_node *node);
void range_remove(struct range_tree *tree, struct range_node *node);
/* Both give NULL when no further node overlaps the range. */
struct range_node *range_first(const struct range_tree *tree, struct range wanted);
struct range_node *range_next(struct range_node *node, struct range wanted);
