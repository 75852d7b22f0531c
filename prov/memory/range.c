/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* A treap, ordered by start, whose priorities are hashes of the nodes' own addresses. */
#include "memory/range.h"

#include <unistd.h>

#include "base/hash.h"

struct range range_pages(struct range range)
{
	size_t page = (size_t)getpagesize();

	return (struct range){align_down(range.start, page), align_up(range.end, page)};
}

static uint64_t priority(const struct range_node *node)
{
	return hash_mix((uintptr_t)node);
}

static void update_reach(struct range_node *node)
{
	node->reach = node->range.end;
	for (int side = 0; side < 2; side++)
		if (node->children[side])
			node->reach = max_size(node->reach, node->children[side]->reach);
}

static struct range_node **place_of(struct range_tree *tree, const struct range_node *node)
{
	struct range_node *parent = node->parent;

	return parent ? &parent->children[parent->children[1] == node] : &tree->root;
}

/* Makes the node its parent's parent. */
static void rotate_up(struct range_tree *tree, struct range_node *node)
{
	struct range_node *parent = node->parent;
	bool side = parent->children[1] == node;
	struct range_node *inner = node->children[!side];

	*place_of(tree, parent) = node;
	node->parent = parent->parent;
	node->children[!side] = parent;
	parent->parent = node;
	parent->children[side] = inner;
	if (inner)
		inner->parent = parent;
	update_reach(parent);
	update_reach(node);
}

void range_insert(struct range_tree *tree, struct range_node *node)
{
	struct range_node **place = &tree->root;

	*node = (struct range_node){.range = node->range, .reach = node->range.end};
	while (*place) {
		struct range_node *above = node->parent = *place;

		above->reach = max_size(above->reach, node->reach);
		place = &above->children[node->range.start >= above->range.start];
	}
	*place = node;
	while (node->parent && priority(node) > priority(node->parent))
		rotate_up(tree, node);
}

void range_remove(struct range_tree *tree, struct range_node *node)
{
	struct range_node **children = node->children;

	while (children[0] && children[1])
		rotate_up(tree, children[priority(children[1]) > priority(children[0])]);

	struct range_node *child = children[!children[0]];

	*place_of(tree, node) = child;
	if (child)
		child->parent = node->parent;
	for (struct range_node *above = node->parent; above; above = above->parent)
		update_reach(above);
}

/* The first node, at or below this one, that ends after the address. */
static struct range_node *first_past(struct range_node *node, uintptr_t address)
{
	while (node && node->reach > address) {
		struct range_node *left = node->children[0];

		if (left && left->reach > address)
			node = left;
		else if (node->range.end > address)
			return node;
		else
			node = node->children[1];
	}
	return NULL;
}

static struct range_node *unless_beyond(struct range_node *node, struct range wanted)
{
	return node && node->range.start < wanted.end ? node : NULL;
}

struct range_node *range_first(const struct range_tree *tree, struct range wanted)
{
	return unless_beyond(first_past(tree->root, wanted.start), wanted);
}

struct range_node *range_next(struct range_node *node, struct range wanted)
{
	for (;;) {
		struct range_node *found = first_past(node->children[1], wanted.start);

		if (found)
			return unless_beyond(found, wanted);
		while (node->parent && node->parent->children[1] == node)
			node = node->parent;
		node = unless_beyond(node->parent, wanted);
		if (!node || node->range.end > wanted.start)
			return node;
	}
}
